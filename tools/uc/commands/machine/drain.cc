// `uc machine drain` moves a machine's vote and replicas to the other machines.
#include "client/upkeep.h"
#include "tools/uc/commands/machine/drain_view.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineDrainFlags {
  v1::DrainRequest request;
  bool move_volumes = false;
  bool leave_replicas = false;
  std::optional<absl::Duration> timeout;
};

Json DrainEntryJson(const v1::DrainReport::Entry& entry) {
  return {{"project", entry.project()},
          {"service", entry.service()},
          {"slot", entry.slot()},
          {"detail", entry.detail()},
          {"volumes", ArrayOf(entry.volumes())}};
}

Json DrainJson(const v1::DrainReport& report, bool done) {
  return {{"machine", report.machine()},
          {"drained", done && report.failed().empty()},
          {"moved", ArrayOf(report.moved(), DrainEntryJson)},
          {"left", ArrayOf(report.left(), DrainEntryJson)},
          {"failed", ArrayOf(report.failed(), DrainEntryJson)},
          {"down_on_shutdown", ArrayOf(report.down_on_shutdown())},
          {"volumes_left", ArrayOf(report.volumes_left())},
          {"warnings", ArrayOf(report.warnings())}};
}

absl::StatusOr<ExitCode> RunMachineDrain(Session& session, const MachineDrainFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const bool dry_run = session.flags().dry_run;
  v1::DrainRequest request = flags.request;
  request.set_move_volumes(flags.move_volumes);
  if (flags.timeout) *request.mutable_timeout() = ToProto(*flags.timeout);
  if (dry_run || session.WouldAsk()) {
    v1::DrainRequest forecast = request;
    forecast.set_dry_run(true);
    forecast.clear_timeout();
    UC_ASSIGN_OR_RETURN(const v1::DrainReport plan,
                        Upkeep(*client).Drain(forecast, {}, session.cancellation()));
    session.Preview([&](const Style& style) { return FormatDrain(plan, /*done=*/false, style); });
    if (dry_run) {
      session.PrintJson(DrainJson(plan, /*done=*/false));
      return kDone;
    }
  }
  UC_RETURN_IF_ERROR(session.Confirm("Drain " + Printable(request.machine()) + "?"));
  const absl::StatusOr<v1::DrainReport> result = DrainAndWatch(session, request);
  if (!result.ok()) return session.Unfinished(result.status());
  const std::string name = Printable(result->machine());
  const bool accepted = result->left().empty() || flags.leave_replicas;
  const ExitCode code = result->failed().empty() && accepted ? kDone : kUnfinished;
  session.PrintJson(DrainJson(*result, /*done=*/true));
  if (session.json()) return code;
  session.out() << FormatDrain(*result, /*done=*/true, session.OutStyle()) << name;
  if (!result->failed().empty()) {
    session.out() << " is cordoned, and not drained. To go on, run the same command again.";
  } else if (!accepted) {
    session.out() << " is drained, but still has " << Count(result->left().size(), "replica")
                  << ". To accept that: uc machine drain " << name << " --leave-replicas";
  } else {
    session.out() << " is drained.";
  }
  session.out() << "\nTo put it back into service: uc machine uncordon " << name << "\n";
  return code;
}

}  // namespace

void DeclareMachineDrain(Syntax parent) {
  auto [command, flags] =
      parent.Command("drain", "Move a machine's vote and replicas to the others", RunMachineDrain);
  command.Examples({"uc machine drain m2", "uc machine drain m2 --move-volumes --timeout 10m"});
  DeclareMachine(command, *flags.request.mutable_machine());
  command.Text("--reason", "TEXT", *flags.request.mutable_reason(), "Why, for `machine ls`");
  command.Flag("--move-volumes", flags.move_volumes,
               "Move volumes too; their services are down meanwhile");
  command.Flag("--leave-replicas", flags.leave_replicas,
               "Exit 0 even if replicas that are tied to the machine stay there");
  command.Duration("--timeout", flags.timeout, "Give up after this long, such as 5m");
  command.PlanFlags();
}

}  // namespace uc::cli
