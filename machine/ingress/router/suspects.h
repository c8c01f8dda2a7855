#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"

namespace uc {

inline bool StoreVouchesFor(const ClusterView& view, const std::string& machine_id) {
  return view.connected && view.IsLive(machine_id);
}

// Decides which machines to ask for their replicas because the store cannot say whether they are
// alive, and what their replies mean. It does no I/O and reads no clock.
class Suspects {
 public:
  struct Round {
    // If it is above zero, nobody is to be asked yet.
    absl::Duration delay;
    std::vector<Recipient> machines;
  };

  // `machine_id` is this machine's.
  explicit Suspects(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // Those with no lease; or, once the store has been gone for a moment, all the others.
  Round Choose(const ClusterView& view, absl::Time now);
  // Takes one round's replies to InspectReplicas. A machine that misses two in a row is dead.
  Sightings Judge(const std::vector<v1::MachineReply>& replies);

 private:
  const std::string machine_id_;
  absl::Time store_lost_at_ = absl::InfiniteFuture();
  // By machine id: how many rounds in a row it has missed.
  std::map<std::string, int> misses_;
};

// In the form that Sightings has them.
template <typename Statuses>
std::map<std::string, v1::ReplicaStatus> StatusesByName(const Statuses& statuses) {
  std::map<std::string, v1::ReplicaStatus> by_name;
  for (const v1::ReplicaStatus& status : statuses) by_name[status.name()] = status;
  return by_name;
}

}  // namespace uc
