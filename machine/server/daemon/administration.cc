#include "machine/server/daemon/administration.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/quorum/voters.h"
#include "machine/containers/blobs/blob_manager.h"
#include "machine/operations/maintenance/serving_replicas.h"

namespace uc::daemon {
namespace {

constexpr absl::Duration kPeerTimeout = absl::Seconds(12);
constexpr absl::Duration kExportTimeout = absl::Minutes(10);
constexpr absl::Duration kSettleTimeout = absl::Seconds(45);
constexpr absl::Duration kPingInterval = absl::Milliseconds(500);

// A voter can be removed only if another machine can take its vote.
absl::Status CheckRemovable(const store::ClusterView& view, const v1::Machine& machine) {
  if (!view.IsVoter(machine.id()) || quorum::HasReplacementVoter(view, machine.id()))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      machine.name(),
      " holds the cluster's store, and no other machine is up and undrained to take it; remove the "
      "others first"));
}

struct Recovery {
  v1::Epoch previous;
  std::string source;
  membership::Seed seed;
};

// Checks the user's list of lost machines against the machines that answer, and returns the reply
// of the machine with the newest mirror.
absl::StatusOr<v1::MachineReply> ChooseSource(const std::vector<v1::MachineReply>& replies,
                                              const std::set<std::string>& lost) {
  const v1::MachineReply* best = nullptr;
  for (const v1::MachineReply& reply : replies) {
    if (reply.payload().inspect_store().quorum()) {
      return absl::FailedPreconditionError(
          absl::StrCat("there is nothing to recover: ", reply.machine(),
                       " has quorum. To drop a lost machine, run: uc machine rm MACHINE"));
    }
  }
  for (const v1::MachineReply& reply : replies) {
    const bool is_lost = lost.contains(reply.machine_id());
    if (is_lost && reply.has_payload()) {
      return absl::FailedPreconditionError(
          absl::StrCat(reply.machine(), " answers, so it is not lost; leave it out of --lost"));
    }
    if (!is_lost && !reply.has_payload()) {
      return absl::FailedPreconditionError(absl::StrCat(reply.machine(), " does not take part (",
                                                        reply.status().message(),
                                                        "); bring it back, or add it to --lost"));
    }
    const auto revision = [](const v1::MachineReply& one) {
      return one.payload().inspect_store().mirror_revision();
    };
    if (!is_lost && (best == nullptr || revision(reply) > revision(*best))) best = &reply;
  }
  if (best == nullptr)
    return absl::FailedPreconditionError("this machine has no copy of the store to recover from");
  return *best;
}

absl::StatusOr<Recovery> PrepareRecovery(Member& member, const v1::RecoverRequest& request) {
  if (member.isolated()) return member.RequireQuorum();
  std::set<std::string> lost;
  std::vector<peers::Recipient> everyone;
  UC_RETURN_IF_ERROR(member.mirror().Read([&](const store::ClusterView& view) -> absl::Status {
    for (const std::string& name : request.lost()) {
      UC_ASSIGN_OR_RETURN(const v1::Machine machine, store::FindMachine(view, name));
      lost.insert(machine.id());
    }
    for (const v1::Machine& machine : view.ActiveMachines())
      everyone.push_back({machine.id(), machine.name(), kPeerTimeout});
    return absl::OkStatus();
  }));
  v1::Query query;
  query.mutable_inspect_store();
  UC_ASSIGN_OR_RETURN(const v1::MachineReply source,
                      ChooseSource(peers::Broadcast(member.peers(), everyone, query), lost));
  UC_ASSIGN_OR_RETURN(v1::StoreCopy copy,
                      Annotate(member.peers().ExportMirror({source.machine_id(), kExportTimeout}),
                               source.machine()));
  UC_ASSIGN_OR_RETURN(membership::Seed seed,
                      membership::NextSeed(std::move(copy), lost, member.machine(),
                                           member.mirror().codec(), RandomId()));
  return Recovery{member.membership().cluster().epoch(), source.machine(), std::move(seed)};
}

// Pings the machines until all of them are active and live in this epoch. A ping makes a machine of
// an earlier epoch ask for a ticket. The daemon may replace its Member meanwhile.
absl::Status AwaitFollowers(Daemon& daemon, const std::vector<v1::Machine>& machines) {
  std::string late;
  for (const absl::Time deadline = absl::Now() + kSettleTimeout; absl::Now() < deadline;) {
    UC_ASSIGN_OR_RETURN(const std::shared_ptr<Member> member, daemon.member());
    std::vector<peers::Recipient> missing;
    const auto all_there = [&](const store::ClusterView& view) {
      missing.clear();
      for (const v1::Machine& machine : machines) {
        if (!view.connected || !view.IsLive(machine.id()) ||
            view.machines.Get(machine.id()).membership() != v1::Machine::MEMBERSHIP_ACTIVE) {
          missing.push_back({machine.id(), machine.name(), kPingInterval});
        }
      }
      return missing.empty();
    };
    if (member->mirror().Read(all_there)) return absl::OkStatus();
    late = missing.front().name;
    v1::Query ping;
    ping.mutable_ping();
    peers::Broadcast(member->peers(), missing, ping);
    member->mirror().Await(all_there, kPingInterval).IgnoreError();
  }
  return absl::DeadlineExceededError(absl::StrCat(
      late, " has not followed yet; it does so by itself once it is up and reaches the others"));
}

}  // namespace

absl::StatusOr<v1::RemoveMachineResponse> RemoveMachine(Member& member,
                                                        const v1::RemoveMachineRequest& request) {
  store::Mirror& mirror = member.mirror();
  v1::RemoveMachineResponse response;
  UC_ASSIGN_OR_RETURN(
      const v1::Machine machine,
      membership::EditMachine(
          mirror, request.machine(),
          [&](const store::ClusterView& view, v1::Machine& leaving) -> absl::Status {
            response.set_last(view.machines.rows.size() == 1);
            if (response.last() || leaving.membership() == v1::Machine::MEMBERSHIP_EVICTED)
              return absl::OkStatus();
            leaving.set_membership(v1::Machine::MEMBERSHIP_LEAVING);
            return CheckRemovable(view, leaving);
          }));
  const bool self = machine.id() == member.machine().id();
  if (response.last() && request.no_reset()) {
    return absl::InvalidArgumentError(
        "--no-reset: the last machine is the whole cluster, so only a reset removes it");
  }
  if (!response.last()) {
    if (!mirror
             .Await(
                 [&](const store::ClusterView& view) {
                   return quorum::VotersSettledWithout(view, machine.id());
                 },
                 kSettleTimeout)
             .ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(machine.name(),
                       " is out of the routes, but its vote has not moved yet; see `uc machine "
                       "ls`, and run this again"));
    }
    if (const absl::Status kept = member.blobs().TakeOverFrom(machine.id()); !kept.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(machine.name(), " has the only copy of a local path, and ", kept.message(),
                       "\nMend that, and run this again"));
    }
    // Reset the machine before forgetting it, because afterwards the mesh no longer reaches it. A
    // machine from a backup is not this cluster's to reset.
    if (!self && !request.no_reset() && !machine.from_backup())
      response.set_was_reset(member.peers().Leave({machine.id(), absl::Seconds(5)}).ok());
    UC_RETURN_IF_ERROR(membership::ForgetMachine(mirror, machine.id(), maintenance::IsReplaceable));
  }
  if (self && !request.no_reset()) {
    member.Leave();
    response.set_was_reset(true);
  }
  return response;
}

absl::StatusOr<v1::RecoverResponse> Recover(Daemon& daemon, const v1::RecoverRequest& request) {
  UC_ASSIGN_OR_RETURN(std::shared_ptr<Member> member, daemon.member());
  UC_ASSIGN_OR_RETURN(const Recovery recovery, PrepareRecovery(*member, request));
  member = nullptr;
  v1::RecoverResponse response;
  response.set_source(recovery.source);
  *response.mutable_epoch() = recovery.seed.cluster.epoch();
  response.mutable_paused()->Add(recovery.seed.paused.begin(), recovery.seed.paused.end());
  if (request.dry_run()) return response;

  UC_RETURN_IF_ERROR(daemon.FoundNextEpoch(recovery.previous, recovery.seed));
  std::vector<v1::Machine> survivors = recovery.seed.machines;
  std::erase_if(survivors, [](const v1::Machine& one) {
    return one.membership() != v1::Machine::MEMBERSHIP_ACTIVE;
  });
  UC_RETURN_IF_ERROR(Annotate(AwaitFollowers(daemon, survivors), "the cluster is recovered"));
  return response;
}

absl::StatusOr<v1::Machine> Rejoin(Daemon& daemon, const v1::RejoinRequest& request) {
  UC_ASSIGN_OR_RETURN(std::shared_ptr<Member> member, daemon.member());
  v1::Machine machine;
  if (member->isolated()) {
    const std::string recovered = member->LaterEpochMachineId();
    if (recovered.empty())
      return absl::UnavailableError("this machine reaches none of the recovered cluster");
    UC_ASSIGN_OR_RETURN(machine, member->peers().Readmit({recovered, kPeerTimeout}, request));
    // An isolated machine can observe only its own progress.
    if (machine.id() != member->machine().id()) return machine;
  } else {
    UC_ASSIGN_OR_RETURN(machine, Readmit(*member, request.machine()));
  }
  member = nullptr;
  const absl::Status followed = AwaitFollowers(daemon, {machine});
  if (absl::IsDeadlineExceeded(followed)) {
    return absl::DeadlineExceededError(absl::StrCat(
        followed.message(),
        ". If it knows none of today's machines, bring it in with: uc machine add USER@HOST"));
  }
  UC_RETURN_IF_ERROR(followed);
  machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
  return machine;
}

absl::StatusOr<v1::Machine> Readmit(Member& member, const std::string& name_or_id) {
  UC_RETURN_IF_ERROR(member.RequireQuorum());
  return membership::EditMachine(member.mirror(), name_or_id,
                                 [](const store::ClusterView& view, v1::Machine& machine) {
                                   if (machine.membership() != v1::Machine::MEMBERSHIP_EVICTED)
                                     return absl::OkStatus();
                                   if (machine.from_backup())
                                     return membership::CannotRejoinError(view, machine);
                                   machine.set_membership(v1::Machine::MEMBERSHIP_JOINING);
                                   return absl::OkStatus();
                                 });
}

}  // namespace uc::daemon
