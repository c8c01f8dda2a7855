// Compares a service's existing replicas with its desired spec.
#pragma once

#include <map>
#include <string>

#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Says for each replica of one service whether its container must be replaced, and why. It caches
// the comparisons of specs. The arguments of the constructor must outlive it.
class ReplacementReasons {
 public:
  ReplacementReasons(const DesiredState& desired, const DesiredService& service)
      : desired_(desired), service_(service) {}

  // Returns whether the stage exists to bring this replica into service: in an undo a committed
  // replica, and in a resumption one of the rollout's own. Such a replica is used whatever its
  // state, because the stage checks its health.
  bool IsStageTarget(const ObservedReplica& replica) const;

  // Returns why the replica's container must be replaced. Empty if the container can stay.
  std::string WhyReplace(const ObservedReplica& replica, const ObservedMachine& machine);

  // Returns whether the replica's routes differ from the spec's. Routes change without a new
  // container.
  bool RoutesDiffer(const ObservedReplica& replica) const;

 private:
  std::string ChangedSettings(const ObservedReplica& replica);

  const DesiredState& desired_;
  const DesiredService& service_;
  // The names of the fields that differ, for each container spec that has been compared.
  std::map<const v1::ContainerSpec*, std::set<std::string>> differences_;
};

}  // namespace uc::plan
