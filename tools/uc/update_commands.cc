// service update and scale, and what they share with rollback.
#include <ostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/utf8.h"
#include "resolver/image_reference.h"
#include "resolver/quote.h"
#include "resolver/validate.h"
#include "tools/uc/amend.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/output/json.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/commands/rollout/watch.h"

namespace uc::cli {
namespace {

using Edits = v1::ServicePatch::Edits;

// The flags for the environment, or for the log's options.
struct EditFlags {
  Words plain;
  Words empty;
  Words secret;
};

struct UpdateCommand {
  // "update" or "scale".
  std::string name;
  std::string service;
  std::string project;
  std::string image;
  EditFlags environment;
  EditFlags log;
  std::optional<std::string> log_driver;
  std::optional<std::string> user;
  std::optional<uint32_t> replicas;
  uint64_t from_revision = 0;
  uint64_t if_revision = 0;
  bool pull = false;
  bool force = false;
  std::string wait_until;
};

// No error repeats a word, which may hold a password. With `local`, KEY alone takes its value from
// there. The last word for a key wins.
absl::Status ReadEdits(const std::string& flag, const Words& words, const Environment* local,
                       Edits& edits) {
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    const bool inherited = equals == std::string::npos && local != nullptr && local->contains(key);
    if (key.empty() || (equals == std::string::npos && !inherited)) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, ": give KEY=VALUE, or KEY= to remove it",
                       local == nullptr ? "" : "; KEY alone must be set in your environment"));
    }
    const std::string value = inherited ? local->at(key) : word.substr(equals + 1);
    if (!IsValidUtf8(value)) return absl::InvalidArgumentError(flag + ": not valid UTF-8");
    edits.mutable_set()->erase(key);
    if (value.empty() && !inherited) {
      edits.add_remove(key);
    } else {
      (*edits.mutable_set())[key] = value;
    }
  }
  return absl::OkStatus();
}

absl::Status ReadSettings(const EditFlags& settings, const std::string& plain_flag,
                          const std::string& secret_flag, const Environment* local, Edits& plain,
                          Edits& secret) {
  UC_RETURN_IF_ERROR(ReadEdits(plain_flag, settings.plain, local, plain));
  UC_RETURN_IF_ERROR(ReadEdits(secret_flag, settings.secret, nullptr, secret));
  for (const std::string& key : settings.empty) {
    if (key.empty() || key.find('=') != std::string::npos)
      return absl::InvalidArgumentError(plain_flag + "-empty: give only a key");
    if (!plain.set().contains(key) || plain.set().at(key).empty()) {
      (*plain.mutable_set())[key] = "";
      continue;
    }
    return absl::InvalidArgumentError(
        absl::StrCat(plain_flag, "-empty: ", QuoteInput(key), " is given a value by ", plain_flag));
  }
  for (const auto& [key, name] : secret.set()) {
    if (ValidateSecretName(name).ok()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(secret_flag, " ", QuoteInput(key),
                     ": give the name of a secret; `uc secret ls` lists them"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ServicePatch> PatchOf(const UpdateCommand& command, const Environment& local) {
  v1::ServicePatch patch;
  if (!command.project.empty()) UC_RETURN_IF_ERROR(ValidateProjectName(command.project));
  patch.set_service(command.service);
  patch.set_from_revision(command.from_revision);
  patch.set_base_revision(command.if_revision);
  if (!command.image.empty()) {
    UC_RETURN_IF_ERROR(Annotate(ImageReference::Parse(command.image).status(), "--image"));
    patch.set_image(command.image);
  } else if (command.pull) {
    return absl::InvalidArgumentError("--pull needs --image");
  }
  if (command.log_driver) patch.set_log_driver(*command.log_driver);
  if (command.user) patch.set_user(*command.user);
  if (command.replicas) patch.set_replicas(*command.replicas);
  UC_RETURN_IF_ERROR(ReadSettings(command.environment, "--env", "--secret", &local,
                                  *patch.mutable_environment(),
                                  *patch.mutable_secret_environment()));
  UC_RETURN_IF_ERROR(ReadSettings(command.log, "--log-opt", "--log-secret", nullptr,
                                  *patch.mutable_log_options(),
                                  *patch.mutable_log_secret_options()));
  return patch;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UpdateCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::ServicePatch patch,
                      PatchOf(command, session.console().environment));
  ChangeOptions options = ChangeOptionsOf(session, command.name, command.pull);
  options.force = command.force;
  if (session.flags().detach && !command.wait_until.empty())
    return absl::InvalidArgumentError("--detach waits for nothing, so it excludes --wait-until");
  if (command.wait_until == "draining-started") options.wait_until = WaitUntil::kDrainingStarted;
  UC_ASSIGN_OR_RETURN(const Connected connected,
                      ConnectFromHere(session, command.project, {command.service}));
  if (connected.at_home) options.preferred_project = connected.home;
  UC_ASSIGN_OR_RETURN(
      const ChangeReport report,
      Revisions(*connected.client).Update(command.project, patch, options, session.cancellation()));
  return ShowReport(session, report);
}

ExitCode ExitCodeOfChange(ChangeResult result) {
  switch (result) {
    case ChangeResult::kUpdated:
    case ChangeResult::kUnchanged:
    case ChangeResult::kPlanned:
    case ChangeResult::kStarted:
      return kDone;
    case ChangeResult::kNoSuchService:
      return kNoSuchService;
    case ChangeResult::kChangedElsewhere:
      return kChangedElsewhere;
    case ChangeResult::kDeletedAfterUpdate:
      return kDeletedAfterUpdate;
    case ChangeResult::kImageUnavailable:
      return kFailed;
    case ChangeResult::kRolledBack:
      return kRolledBack;
    default:
      return kUnfinished;
  }
}

std::string ReportJson(ChangeReport report) {
  if (report.result == ChangeResult::kUnchanged && !report.outcome) {
    v1::Outcome& outcome = report.outcome.emplace();
    outcome.set_result(v1::Outcome::RESULT_UNCHANGED);
    outcome.set_revision(report.plan.revision());
  }
  Json json = {{"result", NameOf(report.result)},
               {"message", report.message},
               {"reverts_to", report.plan.reverts_to()}};
  json.update(Json::parse(PlanJson(report.plan, report.outcome)));
  return JsonText(json);
}

std::pair<Syntax, UpdateCommand&> AddCommand(Syntax parent, const std::string& name,
                                             const std::string& help) {
  auto [app, command] = parent.Command<UpdateCommand>(name, help);
  command.name = name;
  app.Name("SERVICE", "", command.service, "NAME or NAME.PROJECT").Required();
  app.Name("--project-name", "NAME", command.project, "Its project");
  app.Choice("--wait-until", {"primary-rolled", "draining-started"}, command.wait_until,
             "When to return (default primary-rolled)");
  DeclareRevision(app, "--if-revision", command.if_revision,
                  "Do nothing if it has changed since this revision");
  app.SkipHealth();
  app.RolloutFlags();
  return {app, command};
}

}  // namespace

ChangeOptions ChangeOptionsOf(Session& session, const std::string& command, bool pull) {
  const CommonFlags& flags = session.flags();
  ChangeOptions options = {.plan = PlanOptionsOf(session, pull),
                           .dry_run = flags.dry_run,
                           .skip_health = flags.skip_health,
                           .timeout = flags.timeout};
  options.author.set_command(command);
  if (flags.detach) options.wait_until = WaitUntil::kRolloutStarted;
  options.on_plan = [&session](const v1::Plan& plan) {
    ShowPlan(session, plan);
    if (session.flags().dry_run || plan.steps().empty()) return absl::OkStatus();
    return session.Confirm("Go ahead?");
  };
  options.on_delay = [&session](const std::string& message) { session.Progress(message); };
  options.deploy = [&session](const auto&... arguments) {
    return DeployAndWatch(session, arguments...);
  };
  return options;
}

ExitCode ShowReport(Session& session, const ChangeReport& report) {
  const Console& console = session.console();
  const v1::RolloutName rollout = NameRollout(report.plan.project(), report.plan.revision());
  if (session.flags().json) console.out << ReportJson(report);
  if (!report.message.empty()) {
    session.PrintError(report.message);
  } else if (report.outcome) {
    ShowOutcome(session, report.plan, *report.outcome);
  } else if (report.result == ChangeResult::kUpdated || report.result == ChangeResult::kStarted) {
    if (report.result == ChangeResult::kUpdated && !session.flags().json)
      console.out << "The first old replica has left the routes.\n";
    ShowDetached(session, rollout);
  }
  return ExitCodeOfChange(report.result);
}

Option DeclareRevision(Syntax app, const std::string& names, uint64_t& target,
                       const std::string& help) {
  return app.Value(
      names, names.front() == '-' ? "REV" : "", help, [&target](const std::string& text) {
        if (absl::SimpleAtoi(text, &target) && target != 0) return absl::OkStatus();
        return absl::InvalidArgumentError(
            absl::StrCat("the revision ", QuoteInput(text), " is not a whole number from 1"));
      });
}

void DeclareUpdateCommands(Syntax root) {
  const Syntax group = root.Group("service", "");
  auto [app, update] =
      AddCommand(group, "update", "Change a running service, with no Compose file");
  app.Examples({"uc service update web --image shop/web:2",
                "uc service update web -e LOG_LEVEL=debug --if-revision 7"});
  app.Name("--image", "IMAGE", update.image, "Its image");
  app.Flag("--pull", update.pull, "Ask the registry for that image, even if it has a pin");
  app.List("-e,--env", "KEY=VALUE", update.environment.plain, "Set a variable; KEY= removes it");
  app.List("--env-empty", "KEY", update.environment.empty, "Set a variable to the empty text");
  app.List("--secret", "KEY=NAME", update.environment.secret,
           "Set a variable to a secret of the cluster; KEY= removes it");
  app.Text("--log-driver", "NAME", update.log_driver, "\"\" for the engine's own");
  app.List("--log-opt", "KEY=VALUE", update.log.plain, "Set its option; KEY= removes it");
  app.List("--log-opt-empty", "KEY", update.log.empty, "Set its option to the empty text");
  app.List("--log-secret", "KEY=NAME", update.log.secret,
           "Set its option to a secret of the cluster; KEY= removes it");
  app.Text("-u,--user", "USER[:GROUP]", update.user, "The container's user; \"\" for the image's");
  app.Number("--replicas", update.replicas, "How many containers");
  DeclareRevision(app, "--from-revision", update.from_revision,
                  "Patch the service as this revision had it");
  app.Flag("--force", update.force, "Replace the containers even if nothing has changed");

  for (const Syntax& parent : {root, group}) {
    auto [scale_app, scale] = AddCommand(parent, "scale", "Set the number of a service's replicas");
    scale_app.Examples({"uc scale web 5"});
    scale_app.Number("REPLICAS", scale.replicas, "How many containers").Required();
  }
}

}  // namespace uc::cli
