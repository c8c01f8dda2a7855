// `uc rebalance` moves replicas so that the machines carry a similar number.
#include "client/projects.h"
#include "client/upkeep.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/plan_view.h"

namespace uc::cli {
namespace {

// One plan for each project that has replicas to move.
using RebalancePlans = std::vector<PlannedDeploy>;

std::string RebalanceText(const v1::RebalanceResponse& proposal, const RebalancePlans& plans,
                          const Style& style) {
  if (plans.empty()) return "Nothing to do: no replica that can move would even out the load.\n";
  Table loads = {{"MACHINE", "REPLICAS", "AFTERWARDS"}};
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

Json RebalanceJson(const v1::RebalanceResponse& proposal, const RebalancePlans& plans,
                   const std::map<std::string, v1::Outcome>& outcomes) {
  const Json machines = ArrayOf(proposal.machines(), [](const auto& load) {
    return Json{{"machine", load.machine()}, {"before", load.before()}, {"after", load.after()}};
  });
  Json moves = Json::array();
  for (const PlannedDeploy& planned : plans) {
    const auto outcome = outcomes.find(planned.plan.project());
    for (const v1::ServiceChange& service : planned.plan.services()) {
      for (const v1::ReplicaChange& change : service.replica_changes()) {
        moves.push_back(
            {{"project", planned.plan.project()},
             {"service", service.service()},
             {"slot", change.slot()},
             {"machine", change.machine()},
             {"result", outcome == outcomes.end() ? "" : EnumWord(outcome->second.result())}});
      }
    }
  }
  return {{"machines", machines}, {"moves", moves}};
}

absl::StatusOr<ExitCode> RunRebalance(Session& session, const std::string& only_project) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, only_project));
  UC_ASSIGN_OR_RETURN(const v1::RebalanceResponse proposal,
                      Upkeep(*client).ProposeRebalance(only_project, session.cancellation()));
  RebalancePlans plans;
  for (const v1::Deployment& deployment : proposal.deployments()) {
    UC_ASSIGN_OR_RETURN(
        plans.emplace_back(),
        Annotate(client->Plan(deployment, {}, session.cancellation()), deployment.project()));
  }
  session.Preview([&](const Style& style) { return RebalanceText(proposal, plans, style); });
  std::map<std::string, v1::Outcome> outcomes;
  ExitCode code = kDone;
  if (!session.flags().dry_run && !plans.empty()) {
    UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
    for (const PlannedDeploy& planned : plans) {
      const std::string& project = planned.plan.project();
      session.Progress("Moving replicas of " + project);
      // Apply plans again. Each move names its machine, so it makes none that the user has not
      // seen.
      v1::Deployment moves = planned.deployment;
      moves.mutable_author()->set_command("rebalance");
      const absl::StatusOr<v1::Outcome> outcome =
          Projects(*client).Apply(std::move(moves), {}, session.cancellation());
      if (!outcome.ok() && outcomes.empty()) return outcome.status();
      if (!outcome.ok()) return session.PartlyDone(outcome.status().message(), kRunAgain);
      outcomes[project] = *outcome;
      if (ExitCodeOf(*outcome) == kDone) continue;
      session.err() << FormatFailure(*outcome, session.ErrStyle());
      code = std::max({code, kRolledBack, ExitCodeOf(*outcome)});
    }
    if (code == kDone && !session.json()) session.out() << "Rebalanced.\n";
  }
  session.PrintJson(RebalanceJson(proposal, plans, outcomes));
  return code;
}

}  // namespace

void DeclareRebalance(Syntax parent) {
  auto [command, only_project] =
      parent.Command("rebalance", "Even out the replicas over the machines", RunRebalance);
  command.Examples({"uc rebalance --dry-run"});
  command.Name("--project-name", "NAME", only_project, "Move only this project's");
  command.PlanFlags();
}

}  // namespace uc::cli
