// Describes the commands and their flags as plain values. The help, the manual pages, completion
// and suggestions are all made from this description.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"

namespace uc::cli {

// The kinds of names that completion looks up.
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

// A flag or an argument.
struct Parameter {
  bool HasName(absl::string_view name) const { return absl::c_linear_search(names, name); }

  // A flag's names with their dashes, the short one first. An argument has none.
  std::vector<std::string> names;
  // The name of the value, such as "FILE" or "text|json". A flag that takes no value has none.
  std::string value;
  std::string help;
  bool required = false;
  bool repeats = false;
  // Whether every command has this flag.
  bool global = false;
  // The names that complete its value, if the command has declared them.
  std::optional<NameKind> completes;
};

struct CommandInfo {
  const CommandInfo* FindCommand(absl::string_view word) const;
  const Parameter* FindFlag(absl::string_view word) const;

  std::string name;
  // The words that run the command, such as "uc machine ls".
  std::string path;
  std::string help;
  // The heading under which its group's help lists the command.
  std::string heading;
  std::vector<Parameter> arguments;
  std::vector<Parameter> flags;
  std::vector<std::string> examples;
  // The subcommands, except hidden ones.
  std::vector<CommandInfo> commands;
  // Whether the command does something when no subcommand follows it.
  bool runs = false;
  // Whether the words after the first argument go to a container.
  bool takes_container_command = false;
};

// Describes `uc` itself, and so every command. It is defined in arguments.cc.
CommandInfo DescribeCommands();

// Returns `root` and every command below it, with each group before its commands.
std::vector<const CommandInfo*> AllCommands(const CommandInfo& root);

// Return what a user who typed an unknown word after `command` may have meant, or an empty string.
std::string SuggestCommand(const CommandInfo& root, const CommandInfo& command,
                           const std::string& word);
std::string SuggestFlag(const CommandInfo& command, const std::string& word);

}  // namespace uc::cli
