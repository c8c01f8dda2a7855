#include "tools/uc-aws/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

using CLI::App;

CLI::Validator MakeValidator(const std::function<bool(const std::string&)>& test,
                             const std::string& rule) {
  return {[=](const std::string& text) { return test(text) ? "" : rule; }, ""};
}

CLI::Validator MakeValidator(absl::Status (*validate)(const std::string&)) {
  return {[=](const std::string& text) { return std::string(validate(text).message()); }, ""};
}

CLI::Validator Digits(size_t count, absl::string_view digits, const std::string& rule) {
  return MakeValidator(
      [=](const std::string& text) {
        return text.size() == count && text.find_first_not_of(std::string(digits)) == text.npos;
      },
      rule);
}

void AddSet(App& app, const std::string& name, std::set<std::string>& target,
            const std::string& value_name, const std::string& help, const CLI::Validator& check) {
  app.add_option(name, target, help)->allow_extra_args(false)->type_name(value_name)->check(check);
}

void AddGroups(App& app, ResourceOptions& options, const std::string& help) {
  AddSet(app, "--group", options.groups, "NAME", help,
         MakeValidator([](const std::string& name) { return !name.empty() && name.size() <= 255; },
                       "a group's name has 1 to 255 characters"));
}

void AddDuration(App& app, const std::string& name, absl::Duration& target, absl::Duration least,
                 absl::Duration most, const std::string& help) {
  const auto set = [=, &target](const std::string& text) {
    const bool bare = std::ranges::all_of(text, absl::ascii_isdigit);
    if (absl::ParseDuration(bare ? text + "s" : text, &target) && target >= least && target <= most)
      return;
    throw CLI::ValidationError(
        name, absl::StrCat("expected seconds or a time such as 5m, from ",
                           absl::FormatDuration(least), " to ", absl::FormatDuration(most)));
  };
  app.add_option_function<std::string>(
         name, set, absl::StrCat(help, " (default ", absl::ToInt64Seconds(target), "s)"))
      ->type_name("TIME");
}

// An empty value, as from a shell variable that is not set, must not select the default.
CLI::Validator NotEmpty() {
  return MakeValidator([](const std::string& text) { return !text.empty(); }, "the value is empty");
}

// Adds the flags that work both before and after the subcommand.
void AddCommonFlags(App& app, Arguments& arguments) {
  const auto add = [&](const char* names, std::string& target, const char* value,
                       const char* help) {
    return app.add_option(names, target, help)->type_name(value)->check(NotEmpty());
  };
  add("--connect", arguments.settings.connect, "TARGET", "One machine, with no config file");
  add("-c,--context", arguments.settings.context, "NAME", "A context of uc's config file");
  add("--config,--uncloud-config", arguments.settings.config_path, "FILE", "uc's config file");
  add("--cluster", arguments.resources.owner.name, "NAME",
      "Its name in AWS; by default the context's")
      ->check(MakeValidator(ValidateClusterName));
  add("--region", arguments.region, "REGION", "By default AWS_REGION")
      ->check(MakeValidator(ValidateRegion));
  add("--profile", arguments.profile, "NAME", "A profile of AWS's shared files");
}

void AddChangeFlags(App& app, Arguments& arguments) {
  app.add_option("--cluster-id", arguments.resources.owner.id,
                 "The cluster's id, 32 hex digits; then no machine is asked for it")
      ->type_name("ID")
      ->check(Digits(32, "0123456789abcdef", "a cluster's id has 32 hex digits"));
  app.add_option_function<std::string>(
         "--format", [&](const std::string& format) { arguments.json = format == "json"; },
         "How to print the changes")
      ->check(CLI::IsMember({"text", "json"}));
  app.add_flag("-y,--yes", arguments.yes,
               "Destroy, or delete a hook, without asking; needed with no terminal");
}

void AddResourceFlags(App& app, ResourceOptions& options) {
  AddGroups(app, options, "An Auto Scaling group of the cluster; name every one");
  app.add_flag("--launch-hook", options.launch_hook, "Hold new instances until they have joined");
  app.add_flag("--rebalance", options.rebalance, "Drain on rebalance recommendations too");
  AddSet(app, "--sns-topic", options.sns_topics, "ARN", "Let this SNS topic send to the queue",
         MakeValidator(
             [](const std::string& arn) {
               return absl::StartsWith(arn, "arn:") && absl::StrContains(arn, ":sns:");
             },
             "expected arn:PARTITION:sns:REGION:ACCOUNT:NAME"));
}

void AddWatchFlags(App& app, Arguments& arguments) {
  Timing& timing = arguments.timing;
  const absl::Duration second = absl::Seconds(1);
  const absl::Duration longest = absl::Hours(48);
  app.add_option("--queue-url", arguments.queue_url, "A queue other than the one that apply keeps")
      ->type_name("URL")
      ->check(NotEmpty());
  AddDuration(app, "--heartbeat-interval", timing.heartbeat_interval, second, absl::Hours(2),
              "Between heartbeats");
  AddDuration(app, "--heartbeat-until", timing.heartbeat_until, second, longest,
              "For how long to send them");
  AddDuration(app, "--drain-retry", timing.drain_retry, absl::ZeroDuration(), longest,
              "For how long to retry a drain that leaves replicas unmoved");
  AddDuration(app, "--linger", timing.linger, absl::ZeroDuration(), absl::Hours(1),
              "How long a drained instance is held, for load balancers to notice");
  AddDuration(app, "--launch-timeout", timing.launch_timeout, second, longest,
              "When to abandon an instance that has not joined");
  AddDuration(app, "--uncordon-after", timing.uncordon_after, second, absl::Hours(24 * 365),
              "When to take back a machine that was not taken away");
  AddDuration(app, "--takeover-after", timing.takeover_after, 3 * second, absl::Minutes(2),
              "When to take over from a silent watcher");
}

}  // namespace

std::variant<Arguments, ExitCode> ParseArguments(std::vector<std::string> words, std::ostream& out,
                                                 std::ostream& err) {
  Arguments arguments;
  App root("Drains a uc cluster's machines before AWS takes them away.", "uc-aws");
  root.require_subcommand(1);
  root.footer(
      "A machine is tied to its instance by a label: uc machine update MACHINE --label\n"
      "instance-id=i-0123456789abcdef0. Credentials come from AWS's usual variables, files and\n"
      "endpoints, and AWS_ENDPOINT_URL is honoured. A TIME is seconds, or has a unit, as in 5m.\n"
      "Exit codes: 0 done, 1 error and nothing changed, 2 wrong usage, 4 a change failed.");
  root.set_version_flag("--version", std::string(Version()));
  AddCommonFlags(root, arguments);
  const auto command = [&](const char* name, const char* help) -> App& {
    App& app = *root.add_subcommand(name, help);
    AddCommonFlags(app, arguments);
    return app;
  };
  for (App* app : {&command("plan", "Show what apply would change"),
                   &command("apply", "Create or repair the queue, the rules and the hooks")}) {
    AddResourceFlags(*app, arguments.resources);
    AddChangeFlags(*app, arguments);
  }
  AddChangeFlags(command("destroy", "Delete the cluster's queue, rules and hooks"), arguments);
  AddWatchFlags(command("watch", "Act on the events in the queue"), arguments);
  App& policy = command("policy", "Print the least IAM policy that the other commands need");
  AddGroups(policy, arguments.resources, "Allow only this Auto Scaling group; may be repeated");
  policy
      .add_option("--for", arguments.policy_for, "Only for watch, or for apply, plan and destroy")
      ->check(CLI::IsMember({"apply", "watch"}));
  policy.add_option("--account", arguments.account, "Allow only this account")
      ->type_name("ID")
      ->check(Digits(12, "0123456789", "an account's id has 12 digits"));

  try {
    for (const std::string& word : words) {
      // CLI11 would take the next word as the value.
      if (absl::StartsWith(word, "--") && word.find('=') == word.size() - 1)
        throw CLI::ValidationError(word, "the value is empty");
    }
    std::ranges::reverse(words);
    root.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return static_cast<ExitCode>(root.exit(error, out, err));
    const std::vector<std::string> left = root.remaining(/*recurse=*/true);
    err << "Error: " << Excerpt(left.empty() ? error.what() : "unexpected " + left.front())
        << "\nSee uc-aws --help.\n";
    return kUsage;
  }
  arguments.command = root.get_subcommands().front()->get_name();
  return arguments;
}

}  // namespace uc::aws
