// rebalance.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/upkeep.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/commands/rollout/watch.h"

namespace uc::cli {
namespace {

constexpr int kMaxRebalancePlans = 5;

struct RebalanceCommand {
  std::string project;
};

// Where each replica goes, by project.
using Rebalancing = std::vector<PlannedDeploy>;

std::string RebalanceText(const v1::RebalanceResponse& proposal, const Rebalancing& plans,
                          const Style& style) {
  if (plans.empty()) return "Nothing to do: no replica that can move would even out the load.\n";
  std::vector<Words> loads = {{"MACHINE", "REPLICAS", "AFTERWARDS"}};
  for (const auto& load : proposal.machines())
    loads.push_back({load.machine(), absl::StrCat(load.before()), absl::StrCat(load.after())});
  std::string text = FormatTable(loads, style) + "\n";
  for (const PlannedDeploy& planned : plans) {
    for (const v1::ServiceChange& service : planned.plan.services()) {
      for (const v1::ReplicaChange& change : service.replica_changes()) {
        absl::StrAppend(
            &text, "  ", style.Paint(Color::kYellow, "~"), " ",
            PrintableLines(absl::StrCat("move ", service.service(), "/", change.slot(), " of ",
                                        planned.plan.project(), " to ", change.machine())));
      }
    }
  }
  return text + "\n";
}

std::string RebalanceJson(const v1::RebalanceResponse& proposal, const Rebalancing& plans,
                          const std::map<std::string, v1::Outcome>& outcomes) {
  Json machines = Json::array();
  for (const auto& load : proposal.machines())
    machines.push_back(
        {{"machine", load.machine()}, {"before", load.before()}, {"after", load.after()}});
  Json moves = Json::array();
  for (const PlannedDeploy& planned : plans) {
    const auto outcome = outcomes.find(planned.plan.project());
    for (const v1::ServiceChange& service : planned.plan.services()) {
      for (const v1::ReplicaChange& change : service.replica_changes()) {
        moves.push_back({{"project", planned.plan.project()},
                         {"service", service.service()},
                         {"slot", change.slot()},
                         {"machine", change.machine()},
                         {"result", outcome == outcomes.end() ? ""
                                                              : EnumWord(v1::Outcome::Result_Name(
                                                                    outcome->second.result()))}});
      }
    }
  }
  return JsonText({{"machines", machines}, {"moves", moves}});
}

// Each move names its machine, so a second plan makes no move that the first did not show.
absl::StatusOr<v1::Outcome> Carry(Client& client, PlannedDeploy planned,
                                  const Cancellation& cancellation) {
  for (int plans = 1;; ++plans) {
    absl::StatusOr<v1::Outcome> outcome = client.Deploy(planned, {}, cancellation);
    if (!absl::IsAborted(outcome.status()) || RolloutMayGoOn(outcome.status()) ||
        plans == kMaxRebalancePlans)
      return outcome;
    UC_ASSIGN_OR_RETURN(planned, client.Plan(planned.deployment, {}, cancellation));
  }
}

absl::StatusOr<ExitCode> Execute(Session& session, const RebalanceCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, command.project));
  const CommonFlags& flags = session.flags();
  const Console& console = session.console();
  UC_ASSIGN_OR_RETURN(const v1::RebalanceResponse proposal,
                      Upkeep(*client).ProposeRebalance(command.project, session.cancellation()));
  Rebalancing plans;
  for (const v1::Deployment& deployment : proposal.deployments()) {
    UC_ASSIGN_OR_RETURN(
        plans.emplace_back(),
        Annotate(client->Plan(deployment, {}, session.cancellation()), deployment.project()));
  }
  if (!flags.json) console.out << RebalanceText(proposal, plans, session.OutStyle()) << std::flush;
  if (flags.json && !flags.dry_run && session.WouldAsk())
    console.err << RebalanceText(proposal, plans, session.ErrStyle());
  std::map<std::string, v1::Outcome> outcomes;
  ExitCode code = kDone;
  if (!flags.dry_run && !plans.empty()) {
    UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
    for (const PlannedDeploy& planned : plans) {
      const std::string& project = planned.plan.project();
      session.Progress("Moving replicas of " + project);
      const absl::StatusOr<v1::Outcome> outcome = Carry(*client, planned, session.cancellation());
      if (!outcome.ok() && outcomes.empty()) return outcome.status();
      if (!outcome.ok()) {
        return session.Unfinished(absl::UnavailableError(outcome.status().message()),
                                  "Run the same command again to finish.");
      }
      outcomes[project] = *outcome;
      if (ExitCodeOf(*outcome) == kDone) continue;
      console.err << FormatFailure(*outcome, session.ErrStyle());
      code = std::max({code, kRolledBack, ExitCodeOf(*outcome)});
    }
    if (code == kDone && !flags.json) console.out << "Rebalanced.\n";
  }
  if (flags.json) console.out << RebalanceJson(proposal, plans, outcomes);
  return code;
}

}  // namespace

void DeclareRebalance(Syntax root) {
  auto [rebalance_app, rebalance] =
      root.Command<RebalanceCommand>("rebalance", "Even out the replicas over the machines");
  rebalance_app.Examples({"uc rebalance --dry-run"});
  rebalance_app.Name("--project-name", "NAME", rebalance.project, "Move only this project's");
  rebalance_app.PlanFlags();
}

}  // namespace uc::cli
