// The commands and their flags as plain values, from which the help, the manual pages, completion
// and suggestions are made.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc::cli {

// A flag or an argument.
struct Parameter {
  // With their dashes, the short one first. An argument has none.
  std::vector<std::string> names;
  // Such as "FILE" or "text|json". Empty for a flag that takes none.
  std::string value;
  std::string help;
  bool required = false;
  bool repeats = false;
  // Every command has it.
  bool global = false;
};

struct Outline {
  const Outline* FindCommand(absl::string_view word) const;
  const Parameter* FindFlag(absl::string_view word) const;

  std::string name;
  // Such as "uc machine ls".
  std::string path;
  std::string help;
  // In its group's help.
  std::string heading;
  std::vector<Parameter> arguments;
  std::vector<Parameter> flags;
  std::vector<std::string> examples;
  // Without the hidden ones.
  std::vector<Outline> commands;
  // It does something when no command follows it.
  bool runs = false;
  // The words after its first argument are a container's.
  bool passes_on = false;
};

// Of `uc` itself. In arguments.cc.
Outline OutlineCommands();

// `root` and every command below it, each before its own.
std::vector<const Outline*> AllCommands(const Outline& root);

// What a user who typed this unknown word after `command` may have meant, or empty.
std::string MeantCommand(const Outline& root, const Outline& command, const std::string& word);
std::string MeantFlag(const Outline& command, const std::string& word);

}  // namespace uc::cli
