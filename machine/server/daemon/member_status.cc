// The parts of Member that concern its status in the cluster: becoming active, having quorum, and
// following epochs.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/log.h"
#include "base/status.h"
#include "base/version.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {
namespace {

using Stage = v1::LocalMembership;

constexpr absl::Duration kProbeTimeout = absl::Seconds(2);

std::string NameAndEndpoints(const v1::Machine& machine) {
  return absl::StrCat(machine.name(), " at ", absl::StrJoin(machine.wireguard_endpoints(), " or "));
}

absl::Status UnreachableError(const std::vector<std::string>& machines) {
  return absl::FailedPreconditionError(absl::StrCat(
      "it cannot reach the cluster (", absl::StrJoin(machines, "; "),
      "): let UDP through on those ports, or give addresses that work with --wg-endpoint"));
}

}  // namespace

absl::Status Member::UpdateMachineRecord() {
  RestartIfIngressChanged();
  const auto bring_up_to_date = [this](v1::Machine& machine) {
    machine.set_daemon_version(std::string(Version()));
    machine.set_daemon_build(options_.build);
    machine.clear_from_backup();
    if (machine.membership() == v1::Machine::MEMBERSHIP_JOINING)
      machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
  };
  const bool stale = mirror_->Read([&](const store::ClusterView& view) {
    const v1::Machine* stored = view.machines.Find(self_.id());
    if (!view.connected || stored == nullptr) return false;
    v1::Machine wanted = *stored;
    // Compare two serializations of the same copy, because another copy may order its labels
    // differently.
    const std::string before = wanted.SerializeAsString();
    bring_up_to_date(wanted);
    return wanted.SerializeAsString() != before;
  });
  if (!stale) return absl::OkStatus();
  // An upgrade ends when the record names the new build. Changes must be accepted from then on.
  const bool has_old_lease = mirror_->Read([&](const store::ClusterView& view) {
    return view.IsLive(self_.id()) && view.live.Get(self_.id()).format() < store::Codec::kFormat;
  });
  if (has_old_lease) return absl::UnavailableError("the earlier daemon's lease is still listed");
  if (membership().stage() == Stage::STAGE_JOINING) {
    // A joining machine that cannot work must not become active, so that the client can still
    // withdraw it.
    UC_RETURN_IF_ERROR(router_->IngressStatus());
    UC_RETURN_IF_ERROR(replicas_->AwaitEngine(kProbeTimeout));
    UC_RETURN_IF_ERROR(CheckMesh());
    // An active machine can be given containers, which a repeated set-up must not clear away. So
    // the stage is saved first.
    UC_RETURN_IF_ERROR(SaveStage(Stage::STAGE_MEMBER));
  }
  return membership::EditMachine(*mirror_, self_.id(),
                                 [&](const store::ClusterView&, v1::Machine& machine) {
                                   bring_up_to_date(machine);
                                   return absl::OkStatus();
                                 })
      .status();
}

void Member::RestartIfIngressChanged() const {
  const bool changed = mirror_->Read([&](const store::ClusterView& view) {
    const v1::Machine* stored = view.machines.Find(self_.id());
    return view.connected && stored != nullptr &&
           stored->membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
           stored->ingress() != self_.ingress();
  });
  if (!changed) return;
  v1::LocalMembership next = membership();
  next.set_stage(Stage::STAGE_MEMBER);
  for (v1::Machine& machine : *next.mutable_machines()) {
    if (machine.id() == self_.id()) machine.set_ingress(!self_.ingress());
  }
  options_.restart_as(std::move(next));
}

absl::Status Member::CheckMesh() const {
  std::vector<std::string> unreached;
  for (const v1::Machine& machine : UnreachableMachines()) {
    if (mirror_->Read([&](const store::ClusterView& view) { return view.IsLive(machine.id()); })) {
      unreached.push_back(NameAndEndpoints(machine));
    }
  }
  return unreached.empty() ? absl::OkStatus() : UnreachableError(unreached);
}

std::vector<v1::Machine> Member::UnreachableMachines() const {
  std::vector<v1::Machine> machines;
  std::vector<peers::Recipient> recipients;
  mirror_->Read([&](const store::ClusterView& view) {
    machines = view.ActiveMachines();
    recipients = peers::AllRecipients(view, kProbeTimeout);
  });
  v1::Query ping;
  ping.mutable_ping();
  const std::vector<v1::MachineReply> replies = peers::Broadcast(*peers_, recipients, ping);
  std::vector<v1::Machine> silent;
  for (size_t i = 0; i < replies.size(); ++i) {
    if (!replies[i].has_payload()) silent.push_back(machines[i]);
  }
  return silent;
}

absl::Status Member::AwaitActive(absl::Duration timeout) const {
  const absl::Status active = mirror_->Await(
      [this](const store::ClusterView& view) {
        return view.connected && view.IsLive(self_.id()) &&
               view.machines.Get(self_.id()).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
      },
      timeout);
  if (active.ok()) return active;
  if (mirror_->Read([](const store::ClusterView& view) { return view.connected; })) {
    UC_RETURN_IF_ERROR(CheckMesh());
    return active;
  }
  std::vector<std::string> voters;
  for (const v1::Machine& machine : membership().machines()) {
    if (machine.voter() && machine.id() != self_.id()) voters.push_back(NameAndEndpoints(machine));
  }
  return voters.empty()
             ? absl::InternalError("the new store does not answer; see /var/log/uc on the machine")
             : UnreachableError(voters);
}

absl::Status Member::RequireQuorum() const {
  const std::string name = machine().name();
  if (isolated()) {
    return absl::FailedPreconditionError(
        absl::StrCat(name,
                     " was evicted when the cluster was recovered without it, and takes no "
                     "changes. Take it back with: uc machine rejoin ",
                     name));
  }
  absl::Status synced = mirror_->Sync();
  if (!IsTransient(synced)) return synced;

  if (machine().membership() == v1::Machine::MEMBERSHIP_LEAVING) {
    return absl::FailedPreconditionError(
        absl::StrCat(name,
                     " has been removed from its cluster; take it back with `uc machine add`, or "
                     "clear it with `uc machine reset`"));
  }

  std::vector<std::string> silent;
  // The number of voters that answer, less the number that do not.
  int majority = 0;
  const std::vector<v1::Machine> unreached = UnreachableMachines();
  mirror_->Read([&](const store::ClusterView& view) {
    for (const v1::Machine& one : view.ActiveMachines()) majority += view.IsVoter(one.id()) ? 1 : 0;
    for (const v1::Machine& one : unreached) {
      silent.push_back(one.name());
      majority -= view.IsVoter(one.id()) ? 2 : 0;
    }
  });
  // A machine that is too busy to answer its own ping knows nothing about the others.
  if (majority > 0 || silent.empty() || std::ranges::count(silent, name) > 0) {
    return absl::UnavailableError(
        absl::StrCat(name,
                     " gets no answer from the cluster's store. If that lasts, see `uc machine "
                     "logs`; a damaged store is rebuilt with: uc cluster recover"));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the cluster takes no changes: it has no quorum, as ", name, " cannot reach ",
                   absl::StrJoin(silent, " or "),
                   ". Running services go on. Bring the machines back or, if they are lost for "
                   "good, run: uc cluster recover --lost ",
                   absl::StrJoin(silent, " ")));
}

void Member::OnOtherEpoch(const std::string& machine_id, const v1::Epoch& epoch) {
  if (epoch.counter() < membership().cluster().epoch().counter()) return;
  {
    const absl::MutexLock lock(&mutex_);
    other_machine_ = machine_id;
    other_epoch_ = epoch;
  }
  epoch_follower_->Wake();
}

std::string Member::LaterEpochMachineId() const {
  const absl::MutexLock lock(&mutex_);
  return other_machine_;
}

absl::Status Member::FollowEpoch(const Cancellation& stopping) {
  std::string machine_id;
  v1::Epoch epoch;
  {
    const absl::MutexLock lock(&mutex_);
    machine_id = other_machine_;
    epoch = std::exchange(other_epoch_, {});
  }
  if (epoch.id().empty()) return absl::OkStatus();
  const absl::StatusOr<v1::JoinTicket> ticket =
      peers_->GetTicket({machine_id, kProbeTimeout, &stopping});
  v1::LocalMembership next = membership();
  if (ticket.ok() && ticket->cluster().epoch().id() == epoch.id()) {
    LogInfo("following the cluster into epoch ", epoch.counter());
    next.set_stage(Stage::STAGE_MEMBER);
    *next.mutable_cluster() = ticket->cluster();
    *next.mutable_machines() = ticket->machines();
    options_.restart_as(std::move(next));
  } else if (!absl::IsPermissionDenied(ticket.status())) {
    return ticket.status();
  } else if (!isolated() && epoch.counter() > membership().cluster().epoch().counter()) {
    LogWarning(
        "the cluster was recovered without this machine; it takes no changes until it rejoins");
    next.set_stage(Stage::STAGE_APART);
    options_.restart_as(std::move(next));
  }
  return absl::OkStatus();
}

}  // namespace uc::daemon
