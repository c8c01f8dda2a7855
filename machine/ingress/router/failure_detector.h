// The detection of dead machines and replicas, for when the store cannot say whether a machine is
// alive.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/view.h"
#include "machine/host/process/port_probe.h"
#include "machine/ingress/router/service_routes.h"

namespace uc::router {

// Returns whether the store is reachable and shows that the machine holds a lease.
inline bool IsKnownLive(const store::ClusterView& view, const std::string& machine_id) {
  return view.connected && view.IsLive(machine_id);
}

// Decides which machines to query for their replicas because the store cannot say whether they are
// alive, and interprets the replies. A silent daemon says nothing about its replicas, so their
// addresses are then probed, and each keeps its routes for as long as it answers. The class does no
// I/O and reads no clock. Not thread-safe.
class FailureDetector {
 public:
  static constexpr absl::Duration kTimeout = absl::Seconds(1);
  static constexpr size_t kMaxProbesPerRound = 256;

  struct Round {
    // If the delay is above zero, no machine is to be queried until it has passed.
    absl::Duration delay;
    std::vector<peers::Recipient> machines;
    std::vector<process::ProbeTarget> probes;
  };

  // `machine_id` is the id of this machine.
  explicit FailureDetector(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // Chooses the machines that have no lease or, once the store has been lost for a moment, all
  // other machines. Those that missed the last round are probed too, with their replicas.
  Round NextRound(const store::ClusterView& view, absl::Time now);
  // Takes the last round's replies to InspectReplicas, and the results of its probes. A replica
  // that misses two probes in a row is unhealthy. A machine on which no replica answers is dead.
  ObservedStatuses RecordReplies(const std::vector<v1::MachineReply>& replies,
                                 const std::vector<process::ProbeResult>& results);
  // Returns how long to wait before the next round.
  absl::Duration Pause() const;

 private:
  // An address that is being probed.
  struct Endpoint {
    process::ProbeTarget target;
    absl::Time due;
    // Whether it is a miss if all the target's ports refuse.
    bool must_listen = true;
    // Whether the probes say anything. With no published port they do so only once one has been
    // answered, because a firewall may drop them all.
    bool conclusive = false;
    int misses = 0;
  };

  // A machine whose daemon missed the last round.
  struct SilentMachine {
    int misses = 0;
    Endpoint kernel = {.due = absl::InfinitePast(), .must_listen = false};
    // The statuses in the store, and the replicas that they call ready, both by name.
    std::map<std::string, v1::ReplicaStatus> statuses;
    std::map<std::string, Endpoint> replicas;
  };

  static void ListEndpoints(const store::ClusterView& view, const std::string& id, absl::Time now,
                            SilentMachine& machine);
  std::vector<process::ProbeTarget> ChooseProbes(absl::Time now);
  void RecordProbes(const std::vector<process::ProbeResult>& results);
  static void Judge(const std::string& id, const SilentMachine& machine,
                    ObservedStatuses& observed);

  const std::string machine_id_;
  absl::Time store_lost_at_ = absl::InfiniteFuture();
  // By machine id.
  std::map<std::string, SilentMachine> silent_;
  // The endpoints of the last round's probes, and when to probe those again that are not in doubt.
  std::vector<Endpoint*> in_flight_;
  absl::Time next_probe_at_;
};

// Indexes statuses by replica name, as ObservedStatuses holds them.
template <typename Statuses>
std::map<std::string, v1::ReplicaStatus> StatusesByName(const Statuses& statuses) {
  std::map<std::string, v1::ReplicaStatus> by_name;
  for (const v1::ReplicaStatus& status : statuses) by_name[status.name()] = status;
  return by_name;
}

}  // namespace uc::router
