// Declares commands and their flags. CLI11 does the parsing, but only arguments.cc includes it,
// because it is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/settings.h"
#include "tools/uc/framework/command_info.h"
#include "tools/uc/framework/exit_code.h"
#include "tools/uc/output/text.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace uc::cli {

class Parser;
class Session;

// Runs one command. The caller prints an error that it returns.
using Action = std::function<absl::StatusOr<ExitCode>(Session&)>;

// A handle to a flag or an argument that has been declared. Its methods refine the declaration, and
// can be chained.
class Option {
 public:
  Option(Parser& parser, CLI::Option* option) : parser_(&parser), option_(option) {}

  Option Required();
  // Also accepts several values written as "a,b".
  Option Commas();
  // Refuses to be given together with `other`.
  Option Excludes(Option other);
  // Has the shell complete the value with names of this kind. A value called MACHINE, PROJECT,
  // SERVICE or VOLUME is completed without this.
  Option Completes(NameKind kind);

 private:
  Parser* parser_;
  CLI::Option* option_;
};

// A handle to one command or one group of commands, through which its flags are declared. `names`
// is such as "-f,--file", and a name in capitals declares an argument. Every `target` must be
// what Command returned, or a part of it. Values must be UTF-8, except those called FILE, FOLDER,
// SOURCE, TARGET or WORD.
class Syntax {
 public:
  Syntax(Parser& parser, CLI::App& app) : parser_(&parser), app_(&app) {}

  // Adds a group below this one.
  Syntax Group(const std::string& name, const std::string& help);

  // Lists the commands that are added from now on under this heading in the group's help.
  void Heading(const std::string& heading);
  // Leaves the command out of the help, the manual and completion.
  void Hide();
  // Sets the examples of the help and the manual, each a line as typed at a shell.
  Syntax Examples(const Words& lines);

  // Says in the help of --context that this command creates the context that it names.
  void CreatesContext();

  // Adds a command below this group. Returns the command, and the struct that its flags are to fill
  // and that `run` then gets.
  template <typename Flags>
  std::pair<Syntax, Flags&> Command(const std::string& name, const std::string& help,
                                    absl::StatusOr<ExitCode> (*run)(Session&, const Flags&)) {
    Syntax command = Group(name, help);
    return {command, command.Runs(run)};
  }

  // Adds a command that has only common flags.
  Syntax Command(const std::string& name, const std::string& help, Action run);

  // Sets what this group runs when no command follows it.
  template <typename Flags>
  Flags& Runs(absl::StatusOr<ExitCode> (*run)(Session&, const Flags&)) {
    auto flags = std::make_shared<Flags>();
    SetAction([flags, run](Session& session) { return run(session, *flags); });
    return *flags;
  }

  // Takes a value that `take` parses. An error is shown after the flag's name, as bad usage.
  Option Value(const std::string& names, const std::string& value_name, const std::string& help,
               const std::function<absl::Status(const std::string&)>& take);

  // Takes any text into a string or an optional string.
  template <typename Target>
  Option Text(const std::string& names, const std::string& value_name, Target& target,
              const std::string& help) {
    return Value(names, value_name, help, [&target](const std::string& text) {
      target = text;
      return absl::OkStatus();
    });
  }

  // Takes any text but the empty one, so that an unset shell variable does not select the default.
  Option Name(const std::string& names, const std::string& value_name, std::string& target,
              const std::string& help);
  Option Choice(const std::string& names, const Words& choices, std::string& target,
                const std::string& help);
  Option Number(const std::string& names, std::optional<uint32_t>& target, const std::string& help);
  // Takes a duration above zero and within a year.
  Option Duration(const std::string& names, std::optional<absl::Duration>& target,
                  const std::string& help);
  // Takes a revision's number, from 1. `target` stays zero if none is given.
  Option Revision(const std::string& names, uint64_t& target, const std::string& help);
  Option Flag(const std::string& names, bool& target, const std::string& help);
  // Declares a flag that can also be turned off, as NAME=false, or be left out.
  Option Flag(const std::string& names, std::optional<bool>& target, const std::string& help);
  // Declares a flag that may have a value, as NAME=VALUE only. Alone, it sets `target` to "true".
  Option Flag(const std::string& names, std::string& target, const std::string& help);
  // Declares a flag that may be repeated, with one value each time.
  Option List(const std::string& names, const std::string& value_name, Words& target,
              const std::string& help);
  // Declares any number of arguments, or a flag that takes all the words after it.
  Option Many(const std::string& names, const std::string& value_name, Words& target,
              const std::string& help);
  // As in `docker run`, the first argument goes to `first`, and every word after it to `rest`.
  void FirstAndRest(const std::string& first_name, std::string& first, Words& rest);

  // The methods from here to SkipHealth declare the flags that fill CommonFlags.
  void Format();
  void Yes();
  void DryRun(const std::string& help);
  // Declares --yes, --dry-run and --format, for a command that shows a plan and carries it out.
  void PlanFlags();
  // Declares --detach, --timeout and the PlanFlags, for a command that starts a rollout.
  void RolloutFlags();
  void SkipHealth();
  void ShowValues();

  // Declares -m/--machine, which limits a command to some machines.
  void MachineFilter(Words& machines);

 private:
  void SetAction(Action action);

  Parser* parser_;
  CLI::App* app_;
};

// Declares every command. It is defined in commands/command_tree.cc.
void DeclareCommands(Syntax root);

}  // namespace uc::cli
