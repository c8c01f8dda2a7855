// The policy that decides which machines run etcd. A cluster of one or two machines has one voter,
// and a larger cluster has three. A spot machine votes only if there are too few other machines.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"

namespace uc::quorum {

// One change to etcd's members.
struct MemberChange {
  enum Kind { kAddLearner, kPromote, kRemove };

  Kind kind;
  v1::EtcdMembers::Member member;
};

// Returns whether the machine is active and not being drained. A cordon alone does not move a vote.
bool MayVote(const v1::Machine& machine);

// Returns whether another live machine could take over the vote of `machine_id`.
bool HasReplacementVoter(const store::ClusterView& view, const std::string& machine_id);

// Returns whether the members need no more changes, and `machine_id` is not among them.
bool VotersSettledWithout(const store::ClusterView& view, const std::string& machine_id);

// Returns the next change that takes `etcd_members` towards the wanted voters, if any is needed. No
// change leaves the store without a majority of live voters, and a single voter is joined by others
// only if there are enough machines to make three. A voter whose machine's id is in `overdue` is
// replaced if another machine is up to take its place.
std::optional<MemberChange> NextMemberChange(const store::ClusterView& view,
                                             const v1::EtcdMembers& etcd_members,
                                             const std::set<std::string>& overdue = {});

// Returns how long a machine may be down before it loses its vote and its replicas are replaced.
absl::Duration GracePeriod(const store::ClusterView& view);

// Tracks how long each voter has been down. The class reads no clock, and is not thread-safe.
class VoterAbsences {
 public:
  struct Result {
    // The ids of the machines that have been down for the whole grace period.
    std::set<std::string> overdue;
    // The time at which the next machine becomes overdue.
    absl::Time next_check = absl::InfiniteFuture();
  };

  // Updates the downtimes from `view`. They restart after a loss of the store, during which no
  // machine can be live.
  Result Observe(const store::ClusterView& view, absl::Duration grace, absl::Time now);

 private:
  std::map<std::string, absl::Time> down_since_;
};

}  // namespace uc::quorum
