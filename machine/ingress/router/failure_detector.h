// The detection of dead machines, for when the store cannot say whether a machine is alive.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"

namespace uc::router {

// Returns whether the store is reachable and shows that the machine holds a lease.
inline bool IsKnownLive(const store::ClusterView& view, const std::string& machine_id) {
  return view.connected && view.IsLive(machine_id);
}

// Decides which machines to query for their replicas because the store cannot say whether they are
// alive, and interprets the replies. The class does no I/O and reads no clock. Not thread-safe.
class FailureDetector {
 public:
  struct Round {
    // If the delay is above zero, no machine is to be queried until it has passed.
    absl::Duration delay;
    std::vector<peers::Recipient> machines;
  };

  // `machine_id` is the id of this machine.
  explicit FailureDetector(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // Chooses the machines that have no lease or, once the store has been lost for a moment, all
  // other machines.
  Round NextRound(const store::ClusterView& view, absl::Time now);
  // Takes one round's replies to InspectReplicas. A machine that misses two rounds in a row is
  // dead.
  ObservedStatuses RecordReplies(const std::vector<v1::MachineReply>& replies);

 private:
  const std::string machine_id_;
  absl::Time store_lost_at_ = absl::InfiniteFuture();
  // The number of consecutive rounds that each machine has missed, by machine id.
  std::map<std::string, int> misses_;
};

// Indexes statuses by replica name, as ObservedStatuses holds them.
template <typename Statuses>
std::map<std::string, v1::ReplicaStatus> StatusesByName(const Statuses& statuses) {
  std::map<std::string, v1::ReplicaStatus> by_name;
  for (const v1::ReplicaStatus& status : statuses) by_name[status.name()] = status;
  return by_name;
}

}  // namespace uc::router
