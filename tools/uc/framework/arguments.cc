// This is the only file that includes CLI11, which is slow to compile.
#include "tools/uc/framework/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/utf8.h"
#include "client/settings.h"
#include "resolver/quote.h"
#include "tools/uc/framework/command_info.h"
#include "tools/uc/framework/help.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

using CLI::App;

struct NoCommand : std::exception {};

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

// Splits the words that CLI11 has left. As in `docker run`, those after the first argument belong
// to the container.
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

// Every command gets its own copy of the global flags, so that they work before its name and after.
void AddGlobalFlags(Syntax syntax, Settings& settings) {
  syntax.Name("--connect", "TARGET", settings.connect,
              "Use [ssh://][USER@]HOST[:PORT] or unix://PATH in place of a context");
  syntax.Name("-c,--context", "NAME", settings.context, "Use this context");
  syntax.Name("--config,--uncloud-config", "FILE", settings.config_path,
              "The config file (default ~/.config/uc/config.yaml)");
}

absl::Status CheckChoice(const std::string& text, const Words& choices) {
  if (std::ranges::find(choices, text) != choices.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is not one of ", absl::StrJoin(choices, ", ")));
}

std::string CommandPath(const App& app) {
  const App* parent = app.get_parent();
  return parent == nullptr ? app.get_name() : CommandPath(*parent) + " " + app.get_name();
}

Parameter ParameterOf(const CLI::Option& option) {
  Parameter parameter = {.value = option.get_type_name(),
                         .help = option.get_description(),
                         .required = option.get_required(),
                         .repeats = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) parameter.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) parameter.names.push_back("--" + name);
  if (parameter.names.empty() && !absl::StrContains(parameter.value, '|')) {
    parameter.value = option.get_name(/*positional=*/true);
  }
  for (const char* name : {"help", "connect", "context", "config"}) {
    parameter.global |= option.check_lname(name);
  }
  return parameter;
}

// Refuses values that are not UTF-8, because one such byte makes a whole request unreadable. Paths
// and the words to complete are exempt. The error repeats no value, which may be a password.
absl::Status CheckUtf8(const App& command) {
  const auto is_text = [](const Words& words) {
    return std::ranges::all_of(words, [](const std::string& word) { return IsValidUtf8(word); });
  };
  constexpr std::array kAnyBytes = {"FILE", "FOLDER", "SOURCE", "TARGET", "WORD"};
  for (const CLI::Option* option : command.get_options()) {
    if (!is_text(option->results()) &&
        std::ranges::count(kAnyBytes, ParameterOf(*option).value) == 0)
      return absl::InvalidArgumentError(option->get_name() + ": not valid UTF-8");
  }
  if (is_text(command.remaining())) return absl::OkStatus();
  return absl::InvalidArgumentError("the command is not valid UTF-8");
}

// Accepts `uc help ps` and `uc --version`, which people try by habit.
void RewriteAliases(Words& arguments) {
  if (arguments.empty()) return;
  if (arguments.front() == "--version") arguments.front() = "version";
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
}

}  // namespace

// Holds the whole tree of commands as CLI11 objects, with the details that CLI11 does not keep. It
// parses one command line, explains a mistake in it, and describes the commands for the help.
class Parser {
 public:
  Parser() {
    root_.require_subcommand(0, 1);
    root_.set_help_flag("-h,--help", "Show this help");
    AddGlobalFlags({*this, root_}, flags_.settings);
    DeclareCommands({*this, root_});
  }

  // Throws CLI::ParseError or NoCommand.
  Invocation Parse(Words arguments) {
    std::ranges::for_each(arguments, MarkEmptyValue);
    std::reverse(arguments.begin(), arguments.end());
    root_.parse(arguments);
    const App* chosen = &Chosen();
    const Details& details = details_[chosen];
    if (!details.action) throw NoCommand();
    if (details.finish) details.finish();
    if (const absl::Status valid = CheckUtf8(*chosen); !valid.ok())
      return {.action = [valid](Session&) { return valid; }, .flags = flags_};
    return {.action = details.action, .flags = flags_};
  }

  // Returns the innermost command that the arguments named.
  const App& Chosen() const {
    const App* app = &root_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return *app;
  }

  // Returns the outermost named command that was left with a word that it did not understand.
  const App& FirstUnparsed() const {
    const App* app = &root_;
    while (app->remaining().empty() && app != &Chosen()) app = app->get_subcommands().front();
    return *app;
  }

  CommandInfo Describe(const App& app) {
    const Details& details = details_[&app];
    CommandInfo info = {.name = app.get_name(),
                        .path = CommandPath(app),
                        .help = app.get_description(),
                        .heading = details.heading,
                        .examples = details.examples,
                        .runs = details.action != nullptr,
                        .takes_container_command = app.get_prefix_command()};
    for (const CLI::Option* option : app.get_options()) {
      Parameter parameter = ParameterOf(*option);
      if (completions_.contains(option)) parameter.completes = completions_.at(option);
      (option->nonpositional() ? info.flags : info.arguments).push_back(parameter);
    }
    info.arguments.insert(info.arguments.end(), details.container_arguments.begin(),
                          details.container_arguments.end());
    for (const App* below : app.get_subcommands({})) {
      if (!details_[below].hidden) info.commands.push_back(Describe(*below));
    }
    return info;
  }

  CommandInfo DescribeAll() { return Describe(root_); }

  // Prefers to report a word that nothing accepted, since CLI11's error is often only its
  // consequence.
  std::string Explain(const CLI::ParseError& error) {
    const App& unparsed = FirstUnparsed();
    const Words left = unparsed.remaining();
    if (left.empty()) return error.what();
    const CommandInfo chosen = Describe(unparsed);
    const auto hint = [](const std::string& suggestion) {
      return suggestion.empty() ? "" : absl::StrCat("; did you mean `", suggestion, "`?");
    };
    if (IsFlag(left.front())) {
      const std::string flag = FlagName(left.front());
      return absl::StrCat("unknown flag ", flag, hint(SuggestFlag(chosen, flag)));
    }
    if (chosen.takes_container_command) return error.what();
    if (chosen.commands.empty()) return absl::StrCat("unexpected argument \"", left.front(), "\"");
    return absl::StrCat("unknown command \"", left.front(), "\"",
                        hint(SuggestCommand(DescribeAll(), chosen, left.front())));
  }

 private:
  friend class Option;
  friend class Syntax;

  // What CLI11 does not record about a command.
  struct Details {
    Action action;
    // Reads the words that CLI11 has left over, which `container_arguments` describes.
    std::function<void()> finish;
    std::vector<Parameter> container_arguments;
    Words examples;
    std::string heading;
    // The heading for the commands that are added to this group next.
    std::string next_heading = "Commands";
    bool hidden = false;
  };

  App root_{"Deploy containers to a cluster of your own machines", "uc"};
  CommonFlags flags_;
  std::map<const App*, Details> details_;
  std::map<const CLI::Option*, NameKind> completions_;
};

CommandInfo DescribeCommands() { return Parser().DescribeAll(); }

Option Option::Required() { return Option(*parser_, option_->required()); }
Option Option::Commas() { return Option(*parser_, option_->delimiter(',')); }
Option Option::Excludes(Option other) { return Option(*parser_, option_->excludes(other.option_)); }

Option Option::Completes(NameKind kind) {
  parser_->completions_[option_] = kind;
  return *this;
}

Syntax Syntax::Group(const std::string& name, const std::string& help) {
  Syntax group(*parser_, *app_->add_subcommand(name, help)->require_subcommand(0, 1));
  parser_->details_[group.app_].heading = parser_->details_[app_].next_heading;
  AddGlobalFlags(group, parser_->flags_.settings);
  return group;
}

Syntax Syntax::Command(const std::string& name, const std::string& help, Action run) {
  Syntax command = Group(name, help);
  command.SetAction(std::move(run));
  return command;
}

void Syntax::CreatesContext() {
  app_->get_option("--context")->description("Name the new context");
}

void Syntax::Heading(const std::string& heading) { parser_->details_[app_].next_heading = heading; }

void Syntax::Hide() { parser_->details_[app_].hidden = true; }

Syntax Syntax::Examples(const Words& lines) {
  parser_->details_[app_].examples = lines;
  return *this;
}

void Syntax::SetAction(Action action) { parser_->details_[app_].action = std::move(action); }

Option Syntax::Value(const std::string& names, const std::string& value_name,
                     const std::string& help,
                     const std::function<absl::Status(const std::string&)>& take) {
  const auto set = [names, take](const std::string& text) {
    const absl::Status taken = take(text);
    if (!taken.ok()) throw CLI::ValidationError(names, std::string(taken.message()));
  };
  return Option(*parser_, app_->add_option_function<std::string>(names, set, help)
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

Option Syntax::Revision(const std::string& names, uint64_t& target, const std::string& help) {
  return Value(names, names.front() == '-' ? "REV" : "", help, [&target](const std::string& text) {
    if (absl::SimpleAtoi(text, &target) && target != 0) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the revision ", QuoteInput(text), " is not a whole number from 1"));
  });
}

Option Syntax::Flag(const std::string& names, bool& target, const std::string& help) {
  return Option(*parser_, app_->add_flag(names, target, help));
}

Option Syntax::Flag(const std::string& names, std::optional<bool>& target,
                    const std::string& help) {
  const std::function<void(int64_t)> set = [&target](int64_t count) { target = count > 0; };
  return Option(*parser_, app_->add_flag_function(names, set, help));
}

Option Syntax::Flag(const std::string& names, std::string& target, const std::string& help) {
  return Option(*parser_, app_->add_flag(names, target, help)->transform(Unmarked));
}

Option Syntax::List(const std::string& names, const std::string& value_name, Words& target,
                    const std::string& help) {
  return Option(*parser_, app_->add_option(names, target, help)
                              ->type_name(value_name)
                              ->allow_extra_args(false)
                              ->transform(Unmarked));
}

Option Syntax::Many(const std::string& names, const std::string& value_name, Words& target,
                    const std::string& help) {
  return Option(*parser_,
                app_->add_option(names, target, help)->type_name(value_name)->transform(Unmarked));
}

void Syntax::FirstAndRest(const std::string& first_name, std::string& first, Words& rest) {
  app_->prefix_command();
  Parser::Details& details = parser_->details_[app_];
  details.container_arguments = {
      {.value = first_name, .help = "Flags come before it", .required = true},
      {.value = "COMMAND",
       .help = "The words for the container; put -- first if they begin with a flag of ours",
       .repeats = true}};
  details.finish = [app = app_, first_name, &first, &rest] {
    TakeFirstAndRest(*app, first_name, first, rest);
  };
}

void Syntax::Format() {
  Value("-o,--format", "text|json", "How to print the result",
        [&flags = parser_->flags_](const std::string& format) {
          flags.json = format == "json";
          return CheckChoice(format, {"text", "json"});
        });
}

void Syntax::Yes() { Flag("-y,--yes", parser_->flags_.yes, "Do not ask"); }

void Syntax::DryRun(const std::string& help) { Flag("--dry-run", parser_->flags_.dry_run, help); }

void Syntax::PlanFlags() {
  Yes();
  DryRun("Show the plan and stop");
  Format();
}

void Syntax::RolloutFlags() {
  CommonFlags& flags = parser_->flags_;
  Flag("-d,--detach", flags.detach, "Return once the rollout has started");
  Duration("--timeout", flags.timeout, "Undo it if it has not committed by then, such as 10m");
  ShowValues();
  PlanFlags();
}

void Syntax::ShowValues() {
  Flag("--show-values", parser_->flags_.show_values,
       "Show the commands and variables that are no secrets");
}

void Syntax::SkipHealth() {
  Flag("--skip-health", parser_->flags_.skip_health, "Wait for no new replica to be ready");
}

void Syntax::MachineFilter(Words& machines) {
  List("-m,--machine", "NAME", machines, "Only these machines").Commas();
}

std::variant<Invocation, ExitCode> ParseArguments(Words arguments, const Console& console) {
  RewriteAliases(arguments);
  Parser parser;
  const auto help = [&](bool terminal) {
    return FormatHelp(parser.Describe(parser.Chosen()),
                      terminal ? console.screen_size().columns : 100);
  };
  try {
    return parser.Parse(std::move(arguments));
  } catch (const CLI::CallForHelp&) {
    console.out << help(console.out_is_terminal);
    return kDone;
  } catch (const NoCommand&) {
    console.err << "Error: a command is required\n\n" << help(console.err_is_terminal);
    return kUsage;
  } catch (const CLI::ParseError& error) {
    console.err << "Error: " << Printable(parser.Explain(error)) << "\nSee `"
                << CommandPath(parser.FirstUnparsed()) << " --help`.\n";
    return kUsage;
  }
}

}  // namespace uc::cli
