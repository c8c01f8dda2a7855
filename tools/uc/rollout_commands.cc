// rollout ls, status, attach, cancel and resume.
#include <ostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "resolver/quote.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/rollout_view.h"
#include "tools/uc/commands/rollout/watch.h"

namespace uc::cli {
namespace {

using v1::Outcome;
using v1::RolloutInfo;

// In each, `rollout` is as typed: either of its parts may be missing.
struct ListCommand {
  v1::RolloutName rollout;
};

struct StatusCommand {
  v1::RolloutName rollout;
};

struct AttachCommand {
  v1::RolloutName rollout;
};

struct SteerCommand {
  v1::RolloutName rollout;
  // If not, it resumes.
  bool cancel = false;
  bool skip_job = false;
  bool detach = false;
};

absl::Status ParseRolloutName(const std::string& text, v1::RolloutName& name) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  UC_RETURN_IF_ERROR(ValidateProjectName(parts[0]));
  uint64_t revision = 0;
  if (parts.size() == 2 && (!absl::SimpleAtoi(parts[1], &revision) || revision == 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the revision ", QuoteInput(parts[1]), " is not a whole number from 1"));
  }
  name = NameRollout(parts[0], revision);
  return absl::OkStatus();
}

absl::StatusOr<std::string> OnlyOpenProject(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListRollouts("", session.cancellation()));
  std::vector<std::string> projects;
  for (const RolloutInfo& rollout : list.rollouts()) {
    const bool open = rollout.state() != RolloutInfo::STATE_ENDED ||
                      rollout.outcome().result() == Outcome::RESULT_PAUSED;
    if (open && rollout.latest()) projects.push_back(rollout.project());
  }
  if (projects.size() == 1) return projects.front();
  return absl::InvalidArgumentError(
      projects.empty()
          ? "no rollout is open or paused, and no Compose file is here: name a project; "
            "`uc rollout ls` lists them"
          : "several projects have an open or paused rollout: name " +
                absl::StrJoin(projects, " or "));
}

absl::StatusOr<std::string> DefaultProject(Session& session) {
  // To go on would be to act on a project that was not meant.
  UC_ASSIGN_OR_RETURN(std::string project,
                      Annotate(ProjectHere(session),
                               "name the project, because the Compose files here cannot be read"));
  if (project.empty()) return OnlyOpenProject(session);
  return project;
}

// Connects, and finds the one rollout that is meant.
absl::StatusOr<v1::GetRolloutResponse> Find(Session& session, v1::RolloutName name) {
  if (name.project().empty()) {
    UC_ASSIGN_OR_RETURN(*name.mutable_project(), DefaultProject(session));
  }
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, name.project()));
  return client->GetRollout(name, session.cancellation());
}

v1::RolloutName NameOf(const RolloutInfo& rollout) {
  return NameRollout(rollout.project(), rollout.revision());
}

// The outcome that was seen counts, whatever has become of the rollout or the connection since.
absl::Status ShowEndAsJson(Session& session, const RolloutInfo& rollout, const Outcome& outcome) {
  if (!session.flags().json) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::GetRolloutResponse end = client->GetRollout(NameOf(rollout), session.cancellation())
                                   .value_or(v1::GetRolloutResponse());
  if (!end.has_rollout()) *end.mutable_rollout() = rollout;
  end.mutable_rollout()->set_state(RolloutInfo::STATE_ENDED);
  *end.mutable_rollout()->mutable_outcome() = outcome;
  session.console().out << RolloutJson(end);
  return absl::OkStatus();
}

ExitCode ShowEnd(Session& session, const RolloutInfo& rollout, const Outcome& outcome) {
  v1::Plan plan;
  plan.set_project(rollout.project());
  ShowOutcome(session, plan, outcome);
  return ExitCodeOf(outcome);
}

bool LeftNoChange(const Outcome& outcome) {
  return outcome.result() == Outcome::RESULT_ROLLED_BACK ||
         outcome.result() == Outcome::RESULT_ABANDONED;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListCommand& command) {
  const v1::RolloutName& name = command.rollout;
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, name.project()));
  UC_ASSIGN_OR_RETURN(const auto list,
                      client->ListRollouts(name.project(), session.cancellation()));
  std::vector<RolloutInfo> rollouts;
  for (const RolloutInfo& rollout : list.rollouts()) {
    if (name.revision() == 0 || rollout.revision() == name.revision()) rollouts.push_back(rollout);
  }
  session.console().out << (session.flags().json
                                ? RolloutsJson(rollouts)
                                : FormatRollouts(rollouts, absl::Now(), session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const StatusCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, Find(session, command.rollout));
  session.console().out << (session.flags().json
                                ? RolloutJson(found)
                                : FormatRollout(found, absl::Now(), session.OutStyle()));
  const RolloutInfo& rollout = found.rollout();
  if (rollout.state() != RolloutInfo::STATE_ENDED) return kUnderWay;
  return LeftNoChange(rollout.outcome()) ? kRolledBack : ExitCodeOf(rollout.outcome());
}

absl::StatusOr<ExitCode> Execute(Session& session, const AttachCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, Find(session, command.rollout));
  UC_ASSIGN_OR_RETURN(const Outcome outcome, AttachAndWatch(session, NameOf(found.rollout())));
  UC_RETURN_IF_ERROR(ShowEndAsJson(session, found.rollout(), outcome));
  return ShowEnd(session, found.rollout(), outcome);
}

absl::StatusOr<v1::SteerRolloutRequest> ConfirmSteering(Session& session,
                                                        const SteerCommand& command,
                                                        const RolloutInfo& rollout) {
  v1::SteerRolloutRequest request;
  *request.mutable_rollout() = NameOf(rollout);
  request.set_skip_job(command.skip_job);
  const Outcome& outcome = rollout.outcome();
  if (outcome.result() != Outcome::RESULT_PAUSED || outcome.held().empty() || !rollout.latest()) {
    return request;
  }
  session.Warn(absl::StrCat("the old image of ", absl::StrJoin(outcome.held(), ", "),
                            " will start on data that the new one has had. An undo restores "
                            "containers, never data"));
  UC_RETURN_IF_ERROR(session.Confirm("Start the old image on that data?"));
  *request.mutable_release() = outcome.held();
  return request;
}

absl::StatusOr<ExitCode> FollowSteered(Session& session, const RolloutInfo& rollout, bool cancel) {
  const absl::StatusOr<Outcome> outcome = AttachAndWatch(session, NameOf(rollout));
  if (!outcome.ok()) {
    return RolloutMayGoOn(outcome.status()) ? outcome.status()
                                            : LostSightOf(NameOf(rollout), outcome.status());
  }
  UC_RETURN_IF_ERROR(ShowEndAsJson(session, rollout, *outcome));
  if (cancel && outcome->result() == Outcome::RESULT_COMMITTED) {
    return absl::FailedPreconditionError(
        absl::StrCat("revision ", rollout.revision(), " committed before it could be cancelled"));
  }
  if (!cancel || !LeftNoChange(*outcome)) return ShowEnd(session, rollout, *outcome);
  if (!session.flags().json) {
    session.console().out << "Cancelled revision " << rollout.revision() << " of "
                          << Printable(rollout.project()) << ".\n"
                          << PrintableLines(outcome->standing());
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const SteerCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, Find(session, command.rollout));
  UC_ASSIGN_OR_RETURN(const auto request, ConfirmSteering(session, command, found.rollout()));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const absl::StatusOr<RolloutInfo> steered =
      command.cancel ? client->CancelRollout(request, session.cancellation())
                     : client->ResumeRollout(request, session.cancellation());
  if (!steered.ok()) {
    return session.Unfinished(steered.status(),
                              "The request may have arrived. See: uc rollout "
                              "status " +
                                  found.rollout().project());
  }
  if (!command.detach) return FollowSteered(session, *steered, command.cancel);
  v1::GetRolloutResponse now;
  *now.mutable_rollout() = *steered;
  if (session.flags().json) session.console().out << RolloutJson(now);
  ShowDetached(session, request.rollout());
  return kDone;
}

template <typename T>
std::pair<Syntax, T&> AddCommand(Syntax group, const std::string& name, const std::string& help,
                                 const std::string& by_default = "the latest of the project here") {
  const std::pair<Syntax, T&> added = group.Command<T>(name, help);
  Syntax app = added.first;
  app.Value("ROLLOUT", "", "PROJECT[/REVISION] (default: " + by_default + ")",
            [&rollout = added.second.rollout](const std::string& text) {
              return ParseRolloutName(text, rollout);
            });
  app.Format();
  return added;
}

}  // namespace

void DeclareRolloutCommands(Syntax group) {
  AddCommand<ListCommand>(group, "ls", "List rollouts", "all").first.Examples({"uc rollout ls"});
  AddCommand<StatusCommand>(group, "status", "Show how a rollout stands")
      .first.Examples({"uc rollout status shop/7"});
  AddCommand<AttachCommand>(group, "attach", "Follow a rollout to its end")
      .first.Examples({"uc rollout attach"});

  auto [cancel_app, cancel] =
      AddCommand<SteerCommand>(group, "cancel", "Undo a running or paused rollout");
  cancel_app.Examples({"uc rollout cancel shop"});
  cancel.cancel = true;
  cancel_app.Flag("-d,--detach", cancel.detach, "Do not wait for the end");
  cancel_app.Yes();

  auto [app, resume] = AddCommand<SteerCommand>(group, "resume", "Go on with a paused rollout");
  app.Examples({"uc rollout resume", "uc rollout resume shop --skip-job"});
  app.Flag("--skip-job", resume.skip_job, "Count the job that it paused at as done");
  app.Flag("-d,--detach", resume.detach, "Do not wait for the end");
  app.Yes();
}

}  // namespace uc::cli
