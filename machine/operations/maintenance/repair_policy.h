#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"

namespace uc::maintenance {

// Decides which replicas are to be repaired, and when. Every machine keeps one, so that each knows
// how long another has been away, but only the coordinator proposes repairs. It
// has no thread and no clock of its own, and is not thread-safe.
class RepairPolicy {
 public:
  struct Decision {
    // The repair to start now, if any: the replacement of a project's lost replicas, or its global
    // services' missing replicas.
    std::optional<v1::Deployment> repair;
    // The reason why repairs that are due do not go ahead. It is empty if none is held up.
    std::string blocked_reason;
    // The time at which to call Evaluate again, unless the view changes sooner.
    absl::Time next_check = absl::InfiniteFuture();
  };

  explicit RepairPolicy(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // Decides what to do now. A replica that is still lost after its project's repair is proposed
  // again on its own, after a growing delay, so that it holds up no other.
  Decision Evaluate(const store::ClusterView& view, absl::Time now);

 private:
  struct NeededRepair {
    // The name of the replica, or of the global service.
    std::string key;
    v1::Deployment deployment;
    // The service's spec, or null if the repair adds a global service's missing replicas.
    const v1::ServiceSpec* spec = nullptr;
    absl::Time due;
    // Whether the user has removed the replica's machine. The replica is then replaced whatever the
    // policy says.
    bool machine_removed = false;
    // The number of the service's replicas that are left. The service with the fewest is repaired
    // first.
    int replicas_left = 0;
  };

  struct Retry {
    absl::Time at = absl::InfinitePast();
    absl::Duration delay;
    // How often the repair has been tried on its own.
    size_t tries = 0;

    bool is_first() const { return delay == absl::ZeroDuration(); }
    void BackOff(absl::Time now);
  };

  // Updates which machines are away and which are schedulable. Returns false while most machines
  // look lost.
  bool TrackMachines(const store::ClusterView& view, absl::Time now);
  void ListReplacements(const store::ClusterView& view, absl::Time now,
                        std::vector<NeededRepair>& needs);
  void ListMissingGlobalReplicas(const store::ClusterView& view,
                                 std::vector<NeededRepair>& needs) const;
  // Returns the id of a schedulable machine that the spec allows, or an empty string if there is
  // none. Successive values of `next` rotate through those machines.
  std::string PickMachine(const store::ClusterView& view, const v1::ServiceSpec& spec,
                          size_t next) const;
  Decision Choose(const store::ClusterView& view, const std::vector<NeededRepair>& needs,
                  absl::Time now);

  std::string machine_id_;
  // The time since which each machine has been away, by id, and since which each replica has had no
  // container, by name.
  std::map<std::string, absl::Time> away_since_;
  std::map<std::string, absl::Time> missing_since_;
  // The machines that can take a replica. When this set changes, every repair is worth another try.
  std::set<std::string> schedulable_;
  std::map<std::string, Retry> retries_;
};

}  // namespace uc::maintenance
