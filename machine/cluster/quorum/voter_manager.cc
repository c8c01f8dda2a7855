#include "machine/cluster/quorum/voter_manager.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "machine/cluster/store/damage.h"
#include "machine/host/ports/ports.h"

namespace uc::quorum {
namespace {

constexpr char kLockName[] = ".seating";
// The lock is released after this long, so that a learner that never starts can be removed.
constexpr absl::Duration kMaxLockHold = absl::Seconds(10);
constexpr absl::Duration kLearnerPoll = absl::Milliseconds(100);
constexpr absl::Duration kRestartTimeout = absl::Seconds(30);

// Succeeds if each of the machines' members answers, and knows a leader.
absl::Status CheckMembersServe(store::EtcdStore& store, const std::vector<v1::Machine>& machines) {
  for (const v1::Machine& machine : machines) {
    const auto health = store.Inspect(peers::MeshEndpoint(machine, ports::kStoreClientPort));
    if (!health.ok() || health->leader_id == 0)
      return absl::UnavailableError(absl::StrCat("waiting for the voter ", machine.name()));
  }
  return absl::OkStatus();
}

absl::Status Promote(store::EtcdStore& store, uint64_t member_id) {
  UC_ASSIGN_OR_RETURN(const std::vector<store::EtcdStore::Member> members, store.Members());
  // etcd would promote a learner that has never started, which can cost the quorum.
  const bool started = std::any_of(members.begin(), members.end(), [&](const auto& member) {
    return member.id == member_id && member.started;
  });
  return started ? store.Promote(member_id) : absl::FailedPreconditionError("it has not started");
}

}  // namespace

VoterManager::VoterManager(store::EtcdStore& store, store::Mirror& mirror, store::Session& session)
    : store_(store),
      mirror_(mirror),
      session_(session),
      worker_([this](const Cancellation& stopping) {
        const absl::Status status = Reconcile(stopping);
        LogIfError("choosing the store's voters", status);
        if (!status.ok()) stopping.Sleep(absl::Seconds(1));
        return status.ok() ? next_check_ - absl::Now() : absl::ZeroDuration();
      }),
      subscription_(mirror,
                    {store::keys::kMachines, store::keys::kLive, store::keys::kEtcdMembers,
                     store::keys::kSettings, store::keys::kLocks + kLockName},
                    [this] { worker_.Wake(); }) {}

absl::Status VoterManager::RemoveMember(uint64_t member_id) {
  UC_ASSIGN_OR_RETURN(const auto lock, session_.TryLock(kLockName));
  UC_RETURN_IF_ERROR(store_.RemoveMember(member_id));
  return Publish(*lock).status();
}

absl::Status VoterManager::RestartMember(const std::function<absl::Status()>& restart) {
  std::vector<v1::Machine> voters;
  mirror_.Read([&](const store::ClusterView& view) {
    for (const v1::EtcdMembers::Member& member : view.etcd_members.Get("").members()) {
      if (!member.learner()) voters.push_back(view.machines.Get(member.machine_id()));
    }
  });
  // No moment is better than another for the only voter.
  if (voters.size() == 1) return restart();
  // The first check spares the store a lock that would be taken in vain again and again.
  UC_RETURN_IF_ERROR(CheckMembersServe(store_, voters));
  UC_ASSIGN_OR_RETURN(const auto lock, session_.TryLock(kLockName));
  UC_RETURN_IF_ERROR(CheckMembersServe(store_, voters));
  UC_RETURN_IF_ERROR(restart());
  for (const absl::Time end = absl::Now() + kRestartTimeout;; absl::SleepFor(kLearnerPoll)) {
    absl::Status serving = CheckMembersServe(store_, voters);
    if (serving.ok() || absl::Now() > end) return serving;
  }
}

std::optional<MemberChange> VoterManager::ChooseChange(const store::ClusterView& view,
                                                       const v1::EtcdMembers& etcd_members) {
  const VoterAbsences::Result downtime = absences_.Observe(view, GracePeriod(view), absl::Now());
  next_check_ = downtime.next_check;
  if (!view.MayCoordinate(session_.machine_id())) return std::nullopt;
  std::optional<MemberChange> change = NextMemberChange(view, etcd_members, downtime.overdue);
  // A machine whose record is unreadable must not be mistaken for a removed machine.
  if (change && !view.machines.rows.contains(change->member.machine_id()) &&
      store::LacksRowUnder(view, store::keys::kMachines)) {
    return std::nullopt;
  }
  return change;
}

absl::Status VoterManager::Reconcile(const Cancellation& stopping) {
  const bool due = mirror_.Read([&](const store::ClusterView& view) {
    return ChooseChange(view, view.etcd_members.Get("")) && view.connected &&
           !view.locks.rows.contains(kLockName);
  });
  if (!due) return absl::OkStatus();
  const auto lock = session_.TryLock(kLockName);
  if (!lock.ok()) return absl::IsAlreadyExists(lock.status()) ? absl::OkStatus() : lock.status();

  for (const absl::Time end = absl::Now() + kMaxLockHold;
       absl::Now() < end && !stopping.cancelled();) {
    UC_ASSIGN_OR_RETURN(const v1::EtcdMembers etcd_members, Publish(**lock));
    v1::Machine machine;
    const auto change = mirror_.Read([&](const store::ClusterView& view) {
      auto next = ChooseChange(view, etcd_members);
      if (next) machine = view.machines.Get(next->member.machine_id());
      return next;
    });
    if (!change) return absl::OkStatus();
    if (change->kind == MemberChange::kAddLearner) {
      UC_RETURN_IF_ERROR(store_.AddLearner(PeerUrl(machine)));
    } else if (change->kind == MemberChange::kRemove) {
      UC_RETURN_IF_ERROR(store_.RemoveMember(change->member.member_id()));
      LogInfo(machine.name(), " no longer holds the store");
    } else if (Promote(store_, change->member.member_id()).ok()) {
      LogInfo(machine.name(), " is now a voter");
    } else {
      // etcd sends no notification when a learner has caught up.
      stopping.Sleep(kLearnerPoll);
    }
  }
  return absl::DeadlineExceededError("a new voter has not caught up yet");
}

absl::StatusOr<v1::EtcdMembers> VoterManager::Publish(const store::Session::Lock& lock) {
  UC_ASSIGN_OR_RETURN(const std::vector<store::EtcdStore::Member> members, store_.Members());
  v1::EtcdMembers etcd_members;
  const bool same = mirror_.Read([&](const store::ClusterView& view) {
    for (const store::EtcdStore::Member& member : members) {
      v1::EtcdMembers::Member& published = *etcd_members.add_members();
      published.set_member_id(member.id);
      published.set_learner(member.learner);
      for (const auto& [id, row] : view.machines.rows) {
        if (PeerUrl(row.value) == member.peer_url) published.set_machine_id(id);
      }
    }
    return view.locks.rows.contains(kLockName) &&
           view.locks.rows.at(kLockName).create_revision == lock.guard().revision &&
           etcd_members.SerializeAsString() == view.etcd_members.Get("").SerializeAsString();
  });
  if (!same) {
    UC_RETURN_IF_ERROR(
        mirror_.Commit({.guards = {lock.guard()},
                        .puts = {mirror_.codec().Put(store::keys::kEtcdMembers, etcd_members)}}));
  }
  return etcd_members;
}

std::string PeerUrl(const v1::Machine& machine) {
  return "https://" + peers::MeshEndpoint(machine, ports::kStorePeerPort);
}

}  // namespace uc::quorum
