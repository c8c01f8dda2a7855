// The only file that includes CLI11, which is slow to compile.
#include "tools/uc/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <ostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/uc/syntax.h"
#include "tools/uc/text.h"

namespace uc::cli {
namespace {

using CLI::App;

// CLI11 takes the next argument as the value of `--flag=`. A NUL, which no argument can hold,
// stands in for the empty value while it parses.
void MarkEmptyValue(std::string& argument) {
  if (absl::StartsWith(argument, "--") && argument.find('=') == argument.size() - 1) {
    argument.push_back('\0');
  }
}

std::string Unmarked(std::string word) {
  if (!word.empty() && word.back() == '\0') word.pop_back();
  return word;
}

std::string FlagName(const std::string& word) { return word.substr(0, word.find('=')); }

bool IsFlag(const std::string& word) { return word.size() > 1 && word.front() == '-'; }

// As in `docker run`, the words after the first argument are the container's.
void TakeFirstAndRest(const App& app, const std::string& first_name, std::string& first,
                      Words& rest) {
  Words words = app.remaining();
  std::transform(words.begin(), words.end(), words.begin(), Unmarked);
  if (words.empty() || IsFlag(words.front())) throw CLI::RequiredError(first_name);
  first = words.front();
  auto next = words.begin() + 1;
  if (next != words.end() && *next == "--") {
    ++next;
  } else if (next != words.end() && IsFlag(*next) &&
             app.get_option_no_throw(FlagName(*next)) != nullptr) {
    const std::string noun = absl::AsciiStrToLower(first_name);
    throw CLI::ValidationError(absl::StrCat(
        FlagName(*next), " comes after the ", noun,
        ": move it before, or, if it is meant for the container, put -- after the ", noun));
  }
  rest.assign(next, words.end());
}

// Every command has its own copy of these, so that they work before it and after.
void AddGlobalFlags(Syntax syntax, const std::string& command, Settings& settings) {
  syntax.Name("--connect", "TARGET", settings.connect,
              "Use [ssh://][USER@]HOST[:PORT] or unix://PATH in place of a context");
  syntax.Name(
      "-c,--context", "NAME", settings.context,
      command == "init" || command == "restore" ? "Name the new context" : "Use this context");
  syntax.Name("--config,--uncloud-config", "FILE", settings.config_path,
              "The config file (default ~/.config/uc/config.yaml)");
}

absl::Status CheckChoice(const std::string& text, const Words& choices) {
  if (std::find(choices.begin(), choices.end(), text) != choices.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not one of ", absl::StrJoin(choices, ", ")));
}

// `uc help ps` and `uc --version`, as people try them.
void RewriteHabits(Words& arguments) {
  if (arguments.empty()) return;
  if (arguments.front() == "--version") arguments.front() = "version";
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
}

}  // namespace

// The commands and their flags.
class Grammar {
 public:
  Grammar() {
    root_.require_subcommand(0, 1);
    root_.get_formatter()->column_width(36);
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    root_.group("Commands");
    AddGlobalFlags({*this, root_}, "", flags_.settings);
    DeclareCommands({*this, root_});
  }

  // Throws CLI::ParseError.
  Invocation Parse(Words arguments) {
    std::for_each(arguments.begin(), arguments.end(), MarkEmptyValue);
    std::reverse(arguments.begin(), arguments.end());
    root_.parse(arguments);
    const App* chosen = &Chosen();
    if (!actions_.contains(chosen)) throw CLI::RequiredError("a command");
    if (finishers_.contains(chosen)) finishers_.at(chosen)();
    return {.action = actions_.at(chosen), .flags = flags_};
  }

  // The innermost command that the arguments named.
  const App& Chosen() const {
    const App* app = &root_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return *app;
  }

  // Such as "uc machine ls".
  std::string ChosenName() const {
    std::string name;
    for (const App* app = &Chosen(); app != nullptr; app = app->get_parent()) {
      name.insert(0, name.empty() ? app->get_name() : app->get_name() + " ");
    }
    return name;
  }

  bool WantsCommand() const { return !Chosen().get_subcommands({}).empty(); }

  std::string Help() const { return root_.help(); }

  // A word that nothing took explains more than what CLI11 says is missing because of it.
  std::string Explain(const CLI::ParseError& error) const {
    const Words left = root_.remaining(/*recurse=*/true);
    if (left.empty()) return error.what();
    if (IsFlag(left.front())) return "unknown flag " + FlagName(left.front());
    if (Chosen().get_prefix_command()) return error.what();
    return absl::StrCat(WantsCommand() ? "unknown command \"" : "unexpected argument \"",
                        left.front(), "\"");
  }

 private:
  friend class Syntax;

  App root_{"Deploys containers to a cluster of your own machines.", "uc"};
  CommonFlags flags_;
  std::map<const App*, Action> actions_;
  // These read the words that CLI11 has left.
  std::map<const App*, std::function<void()>> finishers_;
};

Option Option::Required() { return Option(option_->required()); }
Option Option::Commas() { return Option(option_->delimiter(',')); }
Option Option::Excludes(Option other) { return Option(option_->excludes(other.option_)); }

Syntax Syntax::Group(const std::string& name, const std::string& help) {
  for (App* app : app_->get_subcommands({})) {
    if (app->get_name() == name) return {*grammar_, *app};
  }
  Syntax group(*grammar_, *app_->add_subcommand(name, help)->require_subcommand(0, 1));
  AddGlobalFlags(group, name, grammar_->flags_.settings);
  return group;
}

void Syntax::SetAction(Action action) { grammar_->actions_[app_] = std::move(action); }

Option Syntax::Value(const std::string& names, const std::string& value_name,
                     const std::string& help,
                     const std::function<absl::Status(const std::string&)>& take) {
  const auto set = [names, take](const std::string& text) {
    const absl::Status taken = take(text);
    if (!taken.ok()) throw CLI::ValidationError(names, std::string(taken.message()));
  };
  return Option(app_->add_option_function<std::string>(names, set, help)
                    ->type_name(value_name)
                    ->transform(Unmarked));
}

Option Syntax::Name(const std::string& names, const std::string& value_name, std::string& target,
                    const std::string& help) {
  return Value(names, value_name, help, [&target](const std::string& text) {
    target = text;
    return text.empty() ? absl::InvalidArgumentError("the value is empty") : absl::OkStatus();
  });
}

Option Syntax::Choice(const std::string& names, const Words& choices, std::string& target,
                      const std::string& help) {
  return Value(names, absl::StrJoin(choices, "|"), help,
               [&target, choices](const std::string& text) {
                 target = text;
                 return CheckChoice(text, choices);
               });
}

Option Syntax::Number(const std::string& names, std::optional<uint32_t>& target,
                      const std::string& help) {
  return Value(names, "N", help, [&target](const std::string& text) {
    if (absl::SimpleAtoi(text, &target.emplace())) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is not a whole number from 0"));
  });
}

Option Syntax::Duration(const std::string& names, std::optional<absl::Duration>& target,
                        const std::string& help) {
  return Value(names, "DURATION", help, [&target](const std::string& text) {
    if (absl::ParseDuration(text, &target.emplace()) && *target > absl::ZeroDuration() &&
        *target <= absl::Hours(24 * 365)) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", text, "\" is not a time such as 90s or 1h30m, above zero and within a year"));
  });
}

Option Syntax::Flag(const std::string& names, bool& target, const std::string& help) {
  return Option(app_->add_flag(names, target, help));
}

Option Syntax::List(const std::string& names, const std::string& value_name, Words& target,
                    const std::string& help) {
  return Option(app_->add_option(names, target, help)
                    ->type_name(value_name)
                    ->allow_extra_args(false)
                    ->transform(Unmarked));
}

Option Syntax::Many(const std::string& names, const std::string& value_name, Words& target,
                    const std::string& help) {
  return Option(app_->add_option(names, target, help)->type_name(value_name)->transform(Unmarked));
}

void Syntax::FirstAndRest(const std::string& first_name, std::string& first, Words& rest) {
  app_->prefix_command();
  app_->footer(absl::StrCat("After the options: ", first_name, " [--] [COMMAND...]"));
  grammar_->finishers_[app_] = [app = app_, first_name, &first, &rest] {
    TakeFirstAndRest(*app, first_name, first, rest);
  };
}

void Syntax::Format() {
  Value("-o,--format", "text|json", "How to print the result",
        [&flags = grammar_->flags_](const std::string& format) {
          flags.json = format == "json";
          return CheckChoice(format, {"text", "json"});
        });
}

void Syntax::Yes() { Flag("-y,--yes", grammar_->flags_.yes, "Do not ask"); }

void Syntax::DryRun(const std::string& help) { Flag("--dry-run", grammar_->flags_.dry_run, help); }

void Syntax::PlanFlags() {
  Yes();
  DryRun("Show the plan and stop");
  Format();
}

void Syntax::RolloutFlags() {
  CommonFlags& flags = grammar_->flags_;
  Flag("-d,--detach", flags.detach, "Return once the rollout has started");
  Duration("--timeout", flags.timeout, "Undo it if it has not committed by then, such as 10m");
  PlanFlags();
}

void Syntax::SkipHealth() {
  Flag("--skip-health", grammar_->flags_.skip_health, "Wait for no new replica to be ready");
}

void Syntax::MachineFilter(Words& machines) {
  List("-m,--machine", "NAME", machines, "Only these machines").Commas();
}

std::variant<Invocation, ExitCode> ParseArguments(Words arguments, const Console& console) {
  RewriteHabits(arguments);
  Grammar grammar;
  try {
    return grammar.Parse(std::move(arguments));
  } catch (const CLI::CallForHelp&) {
    console.out << grammar.Help();
    return kDone;
  } catch (const CLI::ParseError& error) {
    console.err << "Error: " << Printable(grammar.Explain(error)) << "\n";
    if (grammar.WantsCommand()) {
      console.err << "\n" << grammar.Help();
    } else {
      console.err << "See `" << grammar.ChosenName() << " --help`.\n";
    }
    return kUsage;
  }
}

}  // namespace uc::cli
