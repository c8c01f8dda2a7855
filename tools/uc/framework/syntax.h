// How commands and their flags are declared. CLI11 does the work, out of sight in arguments.cc,
// because it is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "tools/uc/framework/command.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace uc::cli {

using Words = std::vector<std::string>;

// A flag or an argument that has been declared.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option Required();
  // Also takes several values as "a,b".
  Option Commas();
  // Refuses to be given together with `other`.
  Option Excludes(Option other);

 private:
  CLI::Option* option_;
};

class Grammar;

// One command, or one group of commands. `names` is such as "-f,--file"; a name in capitals is an
// argument. Every `target` must be a part of the command that Command() returned. A command runs
// only if its values are UTF-8, but for those named FILE, FOLDER, SOURCE, TARGET or WORD.
class Syntax {
 public:
  Syntax(Grammar& grammar, CLI::App& app) : grammar_(&grammar), app_(&app) {}

  // Adds a group below this one, or gives the group that has the name.
  Syntax Group(const std::string& name, const std::string& help);

  // The commands that this group gets from now on stand under this heading in its help.
  void Heading(const std::string& heading);
  // Leaves this out of the help, the manual and completion.
  void Hide();
  // Lines as typed at a shell, for the help and the manual.
  Syntax Examples(const Words& lines);

  // Adds a command below this group. It runs as `Execute(Session&, const T&)`.
  template <typename T>
  std::pair<Syntax, T&> Command(const std::string& name, const std::string& help) {
    Syntax syntax = Group(name, help);
    return {syntax, syntax.Runs<T>()};
  }

  // What this runs, or what this group runs when no command follows it.
  template <typename T>
  T& Runs() {
    auto command = std::make_shared<T>();
    SetAction([command](Session& session) { return Execute(session, *command); });
    return *command;
  }

  // A value that `take` reads. Its error is shown after the flag's name, as bad usage.
  Option Value(const std::string& names, const std::string& value_name, const std::string& help,
               const std::function<absl::Status(const std::string&)>& take);

  // For a string, or an optional one.
  template <typename Target>
  Option Text(const std::string& names, const std::string& value_name, Target& target,
              const std::string& help) {
    return Value(names, value_name, help, [&target](const std::string& text) {
      target = text;
      return absl::OkStatus();
    });
  }

  // Refuses an empty value, as from a shell variable that is not set: it must not select the
  // default.
  Option Name(const std::string& names, const std::string& value_name, std::string& target,
              const std::string& help);
  Option Choice(const std::string& names, const Words& choices, std::string& target,
                const std::string& help);
  Option Number(const std::string& names, std::optional<uint32_t>& target, const std::string& help);
  // Above zero, and within a year.
  Option Duration(const std::string& names, std::optional<absl::Duration>& target,
                  const std::string& help);
  Option Flag(const std::string& names, bool& target, const std::string& help);
  // A flag that may be repeated, with one value each time.
  Option List(const std::string& names, const std::string& value_name, Words& target,
              const std::string& help);
  // Any number of arguments, or a flag that takes all the words after it.
  Option Many(const std::string& names, const std::string& value_name, Words& target,
              const std::string& help);
  // As in `docker run`: the first argument goes to `first`, and no word after it is ours.
  void FirstAndRest(const std::string& first_name, std::string& first, Words& rest);

  // These fill CommonFlags.
  void Format();
  void Yes();
  void DryRun(const std::string& help);
  // All three, for a command that shows a plan and carries it out.
  void PlanFlags();
  // Those, with --detach and --timeout, for one that starts a rollout.
  void RolloutFlags();
  void SkipHealth();

  // -m/--machine.
  void MachineFilter(Words& machines);

 private:
  void SetAction(Action action);

  Grammar* grammar_;
  CLI::App* app_;
};

// Declares every command. In command_groups.cc.
void DeclareCommands(Syntax root);

}  // namespace uc::cli
