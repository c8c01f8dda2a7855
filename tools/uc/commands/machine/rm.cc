// `uc machine rm` drains a machine and removes it from the cluster.
#include "absl/algorithm/container.h"
#include "client/contexts.h"
#include "client/machines.h"
#include "client/upkeep.h"
#include "tools/uc/commands/machine/drain_view.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineRmFlags {
  std::string machine;
  bool no_reset = false;
  bool no_drain = false;
  bool move_volumes = false;
};

std::string DescribeRemoval(const v1::DrainReport& plan, bool last, bool up,
                            const MachineRmFlags& flags) {
  std::string text;
  if (!plan.left().empty() || !plan.failed().empty())
    text += "The replicas that do not move stop serving.\n";
  if (!plan.volumes_left().empty()) {
    absl::StrAppend(
        &text,
        "It also loses the data in those volumes, and starts no service without its data.\n");
    if (!last && !up) text += "To keep them, answer no, and bring the machine back.\n";
    if (!last && up && !flags.move_volumes)
      text += "To keep them, answer no, and add --move-volumes.\n";
  }
  if (last) text += "It is the last machine, so the cluster and its projects go with it.\n";
  if (flags.no_drain && !plan.moved().empty())
    text += "With --no-drain, replicas stop before others replace them.\n";
  return text + (flags.no_reset
                     ? "Its containers and files stay as they are, until it is added again.\n"
                     : "Its containers are removed; its images and volumes stay.\n");
}

// Returns whether a replica or a volume stayed on the machine although the plan was to move it.
bool DrainFellShort(const v1::DrainReport& result, const v1::DrainReport& plan) {
  const auto expected = [&](const v1::DrainReport::Entry& entry) {
    const auto same = [&](const v1::DrainReport::Entry& other) {
      return other.project() == entry.project() && other.service() == entry.service();
    };
    return absl::c_any_of(plan.failed(), same) || absl::c_any_of(plan.left(), same);
  };
  const auto has_data = [](const v1::DrainReport::Entry& entry) {
    return !entry.volumes().empty();
  };
  return absl::c_any_of(result.failed(), has_data) || !absl::c_all_of(result.failed(), expected) ||
         !absl::c_all_of(result.left(), expected) ||
         !absl::c_includes(plan.volumes_left(), result.volumes_left());
}

// Removes a machine's record from a drill. There is no drain, which would start the machine's
// services in the drill, and no reset, because the host belongs to the real cluster.
absl::StatusOr<ExitCode> DropFromDrill(Session& session, const v1::Machine& machine) {
  const std::string name = Printable(machine.name());
  UC_RETURN_IF_ERROR(session.Confirm(
      absl::StrCat("Drop ", name, " from the drill ", session.target().Name(), "?")));
  v1::RemoveMachineRequest request;
  request.set_machine(machine.id());
  request.set_no_reset(true);
  const auto removed = session.client().RemoveMachine(request, session.cancellation());
  if (!removed.ok()) return session.Unfinished(removed.status());
  session.out() << name << " is removed from this drill. The machine itself is untouched.\n";
  return kDone;
}

absl::StatusOr<ExitCode> RunMachineRm(Session& session, const MachineRmFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, flags.machine));
  const v1::Machine& machine = entry.machine();
  const bool last = list.machines_size() == 1;
  if (machine.from_backup()) {
    UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
    if (cluster.settings().policy().drill()) return DropFromDrill(session, machine);
  }
  v1::DrainRequest drain;
  drain.set_machine(machine.id());
  drain.set_move_volumes(flags.move_volumes);
  drain.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(v1::DrainReport plan,
                      Upkeep(*client).Drain(drain, {}, session.cancellation()));
  if (last) plan.clear_warnings();
  const std::string name = Printable(machine.name());
  session.out() << FormatDrain(plan, /*done=*/false, session.OutStyle())
                << DescribeRemoval(plan, last, entry.up(), flags) << std::flush;
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Remove ", name, " from ", session.target().Name(), "?")));

  bool complete = last || plan.failed().empty();
  if (!last && !flags.no_drain) {
    drain.set_dry_run(false);
    if (machine.cordon().reason().empty()) drain.set_reason("being removed");
    const absl::StatusOr<v1::DrainReport> result = DrainAndWatch(session, drain);
    if (!result.ok()) return session.Unfinished(result.status());
    complete = result->failed().empty();
    if (DrainFellShort(*result, plan)) {
      session.out() << FormatDrain(*result, /*done=*/true, session.OutStyle());
      return session.PartlyDone(
          name + " is cordoned, and not removed: not all has moved that was to",
          "To try again, run the same command. To remove it all the same, add --no-drain.");
    }
  }
  v1::RemoveMachineRequest request;
  request.set_machine(machine.id());
  request.set_no_reset(flags.no_reset);
  client->Avoid(machine.id());
  const auto removed = client->RemoveMachine(request, session.cancellation());
  if (!removed.ok()) {
    return session.Unfinished(removed.status());
  }
  session.out() << name << " is removed.\n" << std::flush;
  if (!removed->was_reset() && !flags.no_reset) {
    session.Warn(name +
                 (machine.from_backup()
                      ? " is untouched, and may still serve its old cluster"
                      : " did not confirm its reset; clear it with: uc machine reset USER@HOST"));
  }
  // An evicted machine may still run in the cluster of another context, which keeps its connection.
  const bool evicted = machine.membership() == v1::Machine::MEMBERSHIP_EVICTED;
  if (const absl::Status saved =
          ForgetConnections(session.settings().config_path, machine.id(),
                            evicted ? std::optional(session.target().context) : std::nullopt);
      !saved.ok()) {
    session.Warn(absl::StrCat("its connection is still saved: ", saved.message()));
  }
  if (complete) return kDone;
  session.Warn("the replicas that could not move are missing; mend the cause, and run: uc deploy");
  return kUnfinished;
}

}  // namespace

void DeclareMachineRm(Syntax parent) {
  auto [command, flags] = parent.Command("rm", "Drain a machine, and remove it", RunMachineRm);
  command.Examples({"uc machine rm m3", "uc machine rm m3 --move-volumes"});
  DeclareMachine(command, flags.machine);
  command.Flag("--no-reset", flags.no_reset, "Leave its containers and files as they are");
  command.Flag("--move-volumes", flags.move_volumes, "Take its volumes to other machines")
      .Excludes(command.Flag("--no-drain", flags.no_drain,
                             "Remove it at once, and replace its replicas afterwards"));
  command.Yes();
}

}  // namespace uc::cli
