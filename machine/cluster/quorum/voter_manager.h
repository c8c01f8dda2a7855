#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/quorum/voters.h"
#include "machine/cluster/store/etcd/etcd_store.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/session.h"

namespace uc::quorum {

// Adds, promotes and removes etcd's members, as NextMemberChange decides. Every machine runs a
// VoterManager in the background, and the one that gets the lock makes the changes. Thread-safe.
class VoterManager {
 public:
  VoterManager(store::EtcdStore& store, store::Mirror& mirror, store::Session& session);

  // Removes a member whose data is damaged, so that its machine can be added again as a learner.
  absl::Status RemoveMember(uint64_t member_id);

  // Runs `restart`, which restarts this machine's member, if the other voters can spare it: all of
  // them serve, and none is being restarted. Returns once the member serves again. If the moment is
  // not safe, returns an error without calling `restart`.
  absl::Status RestartMember(const std::function<absl::Status()>& restart);

 private:
  std::optional<MemberChange> ChooseChange(const store::ClusterView& view,
                                           const v1::EtcdMembers& etcd_members);
  absl::Status Reconcile(const Cancellation& stopping);
  // Copies etcd's list of members into the store, and returns the list.
  absl::StatusOr<v1::EtcdMembers> Publish(const store::Session::Lock& lock);

  store::EtcdStore& store_;
  store::Mirror& mirror_;
  store::Session& session_;
  // Only the worker thread uses these fields.
  VoterAbsences absences_;
  absl::Time next_check_ = absl::InfiniteFuture();
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

// Returns the URL at which the other etcd members reach the machine's member.
std::string PeerUrl(const v1::Machine& machine);

}  // namespace uc::quorum
