// What a shell offers when Tab is pressed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/settings.h"
#include "tools/uc/framework/command_info.h"

namespace uc::cli {

// Names that have to be looked up.
enum class NameKind : uint8_t {
  kComposeService,
  kContext,
  kMachine,
  kProject,
  kSecret,
  kService,
  kVolume,
  kWebhook,
};

// Those on the line so far that decide where to look.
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
  // The shell is to offer the names of files.
  bool files = false;
};

// `words` follow "uc", and the last is the one being typed. A name that a shell would read as more
// than a word is never offered.
Completions Complete(const Outline& root, std::vector<std::string> words, const NameLookup& lookup);

}  // namespace uc::cli
