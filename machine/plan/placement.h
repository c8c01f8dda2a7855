// Decides which replicas stay, and where new ones go.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// A machine's /24 has this many addresses for containers. An old replica keeps its address until
// the commit, so a replacement needs a second one.
inline constexpr int kMaxReplicasPerMachine = 253;

// What happens to one replica. The pointers are into the ClusterState.
struct Move {
  v1::ReplicaChange::Action action;
  uint32_t slot = 0;
  // Null for an addition.
  const ObservedReplica* old = nullptr;
  // Where it ends up, or from where it goes.
  const ObservedMachine* machine = nullptr;
  std::string reason;
};

struct Placement {
  std::vector<Move> moves;
  // How many replicas the service has afterwards.
  uint32_t replicas = 0;
};

// Places one service after another; each sees the load and the host ports of those before it.
class Placer {
 public:
  // `claims` are those that will stand.
  Placer(const ClusterState& state, std::string project, const std::vector<Claim>& claims);

  // A replica that is as `spec` wants stays where it is, even if its machine is away or the spread
  // is uneven. One that is not is replaced on its own machine if it can be. A new one goes where
  // the service has fewest, and then where there are fewest of all.
  absl::StatusOr<Placement> Place(const v1::ServiceSpec& spec);

  std::vector<Move> RemoveAll(const std::string& service) const;

  const ObservedMachine& MachineOf(const ObservedReplica& replica) const;

 private:
  class ServicePlacer;

  const ClusterState& state_;
  const std::string project_;
  std::map<std::string, const ObservedMachine*> machines_;
  // By machine id, or under "" for the ingress's.
  std::multimap<std::string, Claim> claims_;
  // Containers on each machine, counting those that this plan starts.
  std::map<const ObservedMachine*, int> load_;
};

}  // namespace uc
