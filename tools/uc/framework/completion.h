// Works out what a shell offers when Tab is pressed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/settings.h"
#include "tools/uc/framework/command_info.h"

namespace uc::cli {

// The flags typed so far that decide where names are looked up.
struct TypedFlags {
  Settings settings;
  std::vector<std::string> compose_files;
};

using NameLookup = std::function<std::vector<std::string>(NameKind, const TypedFlags&)>;

struct Completions {
  struct Candidate {
    std::string word;
    std::string help;
  };

  std::vector<Candidate> candidates;
  // Whether the shell should offer the names of files.
  bool files = false;
};

// `words` are those after "uc", and the last is the one being typed. A name that a shell would not
// read as one plain word is never offered.
Completions Complete(const CommandInfo& root, std::vector<std::string> words,
                     const NameLookup& lookup);

}  // namespace uc::cli
