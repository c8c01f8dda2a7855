// The detection of dead machines and replicas, for when the store cannot say whether a machine is
// alive.
#pragma once

#include <map>
#include <set>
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
  // A query may cost both daemons a TLS handshake. If more machines than this are suspected, they
  // take turns, and the far cheaper probes stand in for the others.
  static constexpr size_t kMaxQueriesPerRound = 4;

  struct Round {
    // If the delay is above zero, no machine is to be queried until it has passed.
    absl::Duration delay;
    std::vector<peers::Recipient> machines;
    std::vector<process::ProbeTarget> probes;
  };

  // `machine_id` is the id of this machine.
  explicit FailureDetector(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // Suspects the machines that have no lease or, once the store has been lost for a moment, all
  // other machines. Those that are not queried, or missed their last query, are probed, with their
  // replicas. The `urgent` machines are queried out of turn. In a large cluster, suspects that this
  // machine does not route to are only probed, and of very many they are left out. It `calls_any`
  // if it may call more than the view shows.
  Round NextRound(const store::ClusterView& view, absl::Time now,
                  const std::set<std::string>& urgent = {}, bool calls_any = true);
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

  // A machine that the store does not show to be alive.
  struct Suspect {
    absl::Time asked_at = absl::InfinitePast();
    // How many queries in a row its daemon has missed.
    int misses = 0;
    // Whether `statuses` are its daemon's last answer, and not those in the store.
    bool reported = false;
    bool probed = false;
    bool only_probed = false;
    Endpoint kernel = {.due = absl::InfinitePast(), .must_listen = false};
    // Its statuses, and the replicas that they call ready, both by name.
    std::map<std::string, v1::ReplicaStatus> statuses;
    std::map<std::string, Endpoint> replicas;
  };

  void ListSuspects(const store::ClusterView& view, const std::set<std::string>& urgent,
                    bool calls_any);
  std::vector<std::string> ChooseQueries(absl::Time now, const std::set<std::string>& urgent);
  static void ListEndpoints(const store::ClusterView& view, const std::string& id, absl::Time now,
                            Suspect& machine);
  std::vector<process::ProbeTarget> ChooseProbes(absl::Time now);
  void RecordProbes(const std::vector<process::ProbeResult>& results);
  void Judge(const std::string& id, const Suspect& machine, ObservedStatuses& observed) const;
  bool TakesTurns() const { return suspects_.size() > kMaxQueriesPerRound; }

  const std::string machine_id_;
  absl::Time store_lost_at_ = absl::InfiniteFuture();
  // The time between two looks at what is not in doubt, which grows with the cluster.
  absl::Duration spacing_;
  absl::Time last_round_at_ = absl::InfinitePast();
  absl::Time next_queries_at_ = absl::InfinitePast();
  // By machine id.
  std::map<std::string, Suspect> suspects_;
  // The number of machines that look lost, including those that are left out of `suspects_`.
  size_t lost_ = 0;
  // The endpoints of the last round's probes, and when to probe those again that are not in doubt.
  std::vector<Endpoint*> in_flight_;
  absl::Time next_probe_at_;
  // Whether the last round had no room for all the probes that were due.
  bool probes_left_ = false;
};

// Indexes statuses by replica name, as ObservedStatuses holds them.
template <typename Statuses>
std::map<std::string, v1::ReplicaStatus> StatusesByName(const Statuses& statuses) {
  std::map<std::string, v1::ReplicaStatus> by_name;
  for (const v1::ReplicaStatus& status : statuses) by_name[status.name()] = status;
  return by_name;
}

}  // namespace uc::router
