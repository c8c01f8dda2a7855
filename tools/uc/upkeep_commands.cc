// machine cordon, uncordon and drain; rebalance; cluster set and show.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/upkeep.h"
#include "proto/convert.h"
#include "tools/uc/commands.h"
#include "tools/uc/drain.h"
#include "tools/uc/json.h"
#include "tools/uc/json_text.h"
#include "tools/uc/plan_view.h"
#include "tools/uc/watch.h"

namespace uc::cli {
namespace {

using Entries = google::protobuf::RepeatedPtrField<v1::DrainReport::Entry>;

constexpr int kMaxRebalancePlans = 5;

struct CordonCommand {
  std::string machine;
  std::string reason;
};

struct UncordonCommand {
  std::string machine;
};

struct DrainCommand {
  std::string machine;
  std::string reason;
  bool move_volumes = false;
  std::optional<absl::Duration> timeout;
};

struct RebalanceCommand {
  std::string project;
};

struct SetPolicyCommand {
  std::optional<uint32_t> revisions;
  std::optional<absl::Duration> grace;
  std::string repair;
  std::string auto_prune;
};

struct ShowPolicyCommand {};

Json ListOf(const google::protobuf::RepeatedPtrField<std::string>& words) {
  return Words(words.begin(), words.end());
}

std::string SubjectOf(const v1::DrainReport::Entry& entry) {
  if (entry.service().empty()) return "the volume " + absl::StrJoin(entry.volumes(), ", ");
  return absl::StrCat(entry.service(), "/", entry.slot(), " of ", entry.project());
}

Json EntriesJson(const Entries& entries) {
  Json list = Json::array();
  for (const v1::DrainReport::Entry& entry : entries) {
    list.push_back({{"project", entry.project()},
                    {"service", entry.service()},
                    {"slot", entry.slot()},
                    {"detail", entry.detail()},
                    {"volumes", ListOf(entry.volumes())}});
  }
  return list;
}

std::string DrainJson(const v1::DrainReport& report, bool done) {
  return JsonText({{"machine", report.machine()},
                   {"drained", done && report.failed().empty()},
                   {"moved", EntriesJson(report.moved())},
                   {"left", EntriesJson(report.left())},
                   {"failed", EntriesJson(report.failed())},
                   {"volumes_left", ListOf(report.volumes_left())},
                   {"warnings", ListOf(report.warnings())}});
}

absl::StatusOr<ExitCode> Execute(Session& session, const CordonCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(
      const v1::Machine machine,
      Upkeep(*client).Cordon(command.machine, command.reason, session.cancellation()));
  session.console().out << Printable(machine.name()) << " is " << Availability(machine)
                        << ", and takes no new replicas.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UncordonCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Machine machine,
                      Upkeep(*client).Uncordon(command.machine, session.cancellation()));
  session.console().out << Printable(machine.name())
                        << " is in service. To give it its share of the replicas: uc rebalance\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const DrainCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const CommonFlags& flags = session.flags();
  const Console& console = session.console();
  v1::DrainRequest request;
  request.set_machine(command.machine);
  request.set_reason(command.reason);
  request.set_move_volumes(command.move_volumes);
  if (command.timeout) *request.mutable_timeout() = ToProto(*command.timeout);
  if (flags.dry_run || session.WouldAsk()) {
    v1::DrainRequest forecast = request;
    forecast.set_dry_run(true);
    forecast.clear_timeout();
    UC_ASSIGN_OR_RETURN(const v1::DrainReport plan,
                        Upkeep(*client).Drain(forecast, {}, session.cancellation()));
    if (flags.json && flags.dry_run) {
      console.out << DrainJson(plan, /*done=*/false);
    } else {
      (flags.json ? console.err : console.out)
          << FormatDrain(plan, /*done=*/false, flags.json ? session.ErrStyle() : session.OutStyle())
          << std::flush;
    }
    if (flags.dry_run) return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Drain " + Printable(command.machine) + "?"));
  const absl::StatusOr<v1::DrainReport> result = DrainAndWatch(session, request);
  if (!result.ok())
    return session.Unfinished(result.status(), "Run the same command again to finish.");
  const std::string name = Printable(result->machine());
  const ExitCode code = result->failed().empty() ? kDone : kUnfinished;
  if (flags.json) {
    console.out << DrainJson(*result, /*done=*/true);
    return code;
  }
  console.out << FormatDrain(*result, /*done=*/true, session.OutStyle()) << name
              << (code == kDone
                      ? " is drained."
                      : " is cordoned, and not drained. To go on, run the same command again.")
              << "\nTo put it back into service: uc machine uncordon " << name << "\n";
  return code;
}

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
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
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

absl::StatusOr<ExitCode> ChangePolicy(Session& session, const v1::Policy& changes) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Policy policy,
                      Upkeep(*client).SetPolicy(changes, session.cancellation()));
  const absl::Duration grace = FromProto(policy.repair_grace());
  session.console().out << (session.flags().json
                                ? JsonText({{"keep_revisions", policy.revisions_kept()},
                                            {"repair", policy.repair()},
                                            {"repair_grace_seconds", absl::ToDoubleSeconds(grace)},
                                            {"auto_prune", policy.auto_prune()}})
                                : FormatTable(
                                      {{"SETTING", "VALUE"},
                                       {"keep-revisions", absl::StrCat(policy.revisions_kept())},
                                       {"repair", policy.repair() ? "on" : "off"},
                                       {"repair-grace", absl::FormatDuration(grace)},
                                       {"auto-prune", policy.auto_prune() ? "on" : "off"}},
                                      session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const SetPolicyCommand& command) {
  v1::Policy changes;
  if (command.revisions) changes.set_revisions_kept(*command.revisions);
  if (command.grace) *changes.mutable_repair_grace() = ToProto(*command.grace);
  if (!command.repair.empty()) changes.set_repair(command.repair == "on");
  if (!command.auto_prune.empty()) changes.set_auto_prune(command.auto_prune == "on");
  if (changes.ByteSizeLong() == 0)
    return absl::InvalidArgumentError(
        "say what to change: --keep-revisions, --repair, --repair-grace or --auto-prune");
  return ChangePolicy(session, changes);
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowPolicyCommand& /*command*/) {
  return ChangePolicy(session, {});
}

}  // namespace

std::string FormatDrain(const v1::DrainReport& report, bool done, const Style& style) {
  std::string text;
  const auto list = [&](const Entries& entries, const char* heading, Color color,
                        const char* sign) {
    if (!entries.empty()) absl::StrAppend(&text, heading, " ", Printable(report.machine()), ":\n");
    for (const v1::DrainReport::Entry& entry : entries) {
      absl::StrAppend(&text, "  ", style.Paint(color, sign), " ",
                      PrintableLines(absl::StrCat(SubjectOf(entry), ": ", entry.detail())));
    }
  };
  list(report.moved(), done ? "Moved off" : "To move off", Color::kYellow, "~");
  list(report.left(), done ? "Left on" : "To stay on", Color::kDim, "=");
  list(report.failed(), done ? "Not moved off" : "Cannot move off", Color::kRed, "!");
  if (text.empty()) text = Printable(report.machine()) + " runs no replica.\n";
  if (!report.volumes_left().empty()) {
    text += PrintableLines(absl::StrCat("Volumes that only ", report.machine(),
                                        " has: ", absl::StrJoin(report.volumes_left(), ", ")));
  }
  for (const std::string& warning : report.warnings())
    absl::StrAppend(&text, style.Paint(Color::kYellow, "Warning:"), " ", PrintableLines(warning));
  return text;
}

absl::StatusOr<v1::DrainReport> DrainAndWatch(Session& session, const v1::DrainRequest& request) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto show = [&](const v1::DrainEvent& event) {
    if (event.has_progress()) session.Progress(event.progress());
  };
  return Upkeep(*client).Drain(request, show, session.cancellation());
}

void DeclareUpkeepCommands(Syntax root) {
  Syntax machine = root.Group("machine", "");
  auto [cordon_app, cordon] =
      machine.Command<CordonCommand>("cordon", "Keep new replicas off a machine");
  cordon_app.Examples({"uc machine cordon m2 --reason \"bad disk\""});
  DeclareMachine(cordon_app, cordon.machine);
  cordon_app.Text("--reason", "TEXT", cordon.reason, "Why, for `machine ls`");
  cordon_app.Yes();

  auto [uncordon_app, uncordon] = machine.Command<UncordonCommand>(
      "uncordon", "Put a cordoned or drained machine back into service");
  uncordon_app.Examples({"uc machine uncordon m2"});
  DeclareMachine(uncordon_app, uncordon.machine);
  uncordon_app.Yes();

  auto [drain_app, drain] =
      machine.Command<DrainCommand>("drain", "Move a machine's vote and replicas to the others");
  drain_app.Examples({"uc machine drain m2", "uc machine drain m2 --move-volumes --timeout 10m"});
  DeclareMachine(drain_app, drain.machine);
  drain_app.Text("--reason", "TEXT", drain.reason, "Why, for `machine ls`");
  drain_app.Flag("--move-volumes", drain.move_volumes,
                 "Move volumes too; their services are down meanwhile");
  drain_app.Duration("--timeout", drain.timeout, "Give up after this long, such as 5m");
  drain_app.PlanFlags();

  auto [rebalance_app, rebalance] =
      root.Command<RebalanceCommand>("rebalance", "Even out the replicas over the machines");
  rebalance_app.Examples({"uc rebalance --dry-run"});
  rebalance_app.Name("--project-name", "NAME", rebalance.project, "Move only this project's");
  rebalance_app.PlanFlags();

  Syntax cluster = root.Group("cluster", "");
  auto [set_app, set] =
      cluster.Command<SetPolicyCommand>("set", "Change how the cluster looks after itself");
  set_app.Examples({"uc cluster set --repair-grace 5m --keep-revisions 20"});
  set_app.Number("--keep-revisions", set.revisions,
                 "How many revisions of a project are kept (default 10)");
  set_app.Choice("--repair", {"on", "off"}, set.repair,
                 "Whether lost replicas are replaced (default on)");
  set_app.Duration("--repair-grace", set.grace,
                   "How long a machine may be away first (default 1m)");
  set_app.Choice("--auto-prune", {"on", "off"}, set.auto_prune,
                 "Whether the images of dropped revisions are removed (default on)");
  set_app.Yes();
  set_app.Format();
  cluster.Command<ShowPolicyCommand>("show", "Print those settings")
      .first.Examples({"uc cluster show"})
      .Format();
}

}  // namespace uc::cli
