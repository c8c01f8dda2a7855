// What one leg of a rollout is to reach, and the moves that get it there. The parts of the planner
// pass these to each other; the pointers are into the specs and the ClusterState that it was given.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

struct ServiceAim {
  std::string name;
  // Null if the service is to go.
  const v1::ServiceSpec* spec = nullptr;
  // What it is leaving: the committed spec, or in an undo the rollout's. Null if there is none.
  const v1::ServiceSpec* previous = nullptr;
  // Under which `spec` is kept.
  uint64_t revision = 0;
  // Why containers that are as `spec` wants are replaced all the same. Empty if they are not.
  std::string recreate;
  // See Deployment.stay_stopped.
  bool stay_stopped = false;
};

struct Aim {
  enum Kind { kUpdate, kResume, kUndo };

  // The settings by which the service's replicas are replaced.
  v1::RolloutConfig ConfigOf(const ServiceAim& service) const;

  bool Relocates() const { return relocation != v1::Relocation::PURPOSE_UNSPECIFIED; }

  Kind kind = kUpdate;
  std::string project;
  // The rollout's.
  uint64_t revision = 0;
  uint32_t first_step = 0;
  bool skip_health = false;
  // By name.
  std::map<std::string, ServiceAim> services;
  // The replicas that earlier legs were to stop.
  std::set<std::string> outgoing;
  // Set if the rollout only moves replicas of the committed specs.
  v1::Relocation::Purpose relocation = v1::Relocation::PURPOSE_UNSPECIFIED;
};

// The settings for going back from `newer` to `older`: the newer `rollback_config`, or else the
// older. The order and the parallelism that it leaves open are those of the updates.
v1::RolloutConfig UndoConfig(const v1::ServiceSpec& older, const v1::ServiceSpec* newer);

// What happens to one replica.
struct Move {
  bool Starts() const {
    return action == v1::ReplicaChange::ACTION_ADD || action == v1::ReplicaChange::ACTION_REPLACE;
  }
  bool Retires() const {
    return action == v1::ReplicaChange::ACTION_REMOVE ||
           action == v1::ReplicaChange::ACTION_REPLACE;
  }

  v1::ReplicaChange::Action action;
  uint32_t slot = 0;
  // Null for an addition and a job.
  const ObservedReplica* old = nullptr;
  // Where it ends up, or from where it goes.
  const ObservedMachine* machine = nullptr;
  std::string reason;
  // A replica that exists, and is used instead of a new one.
  const ObservedReplica* spare = nullptr;
  bool stop_first = false;
};

struct ServiceMoves {
  bool StartsContainers() const;

  const ServiceAim* aim = nullptr;
  std::vector<Move> moves;
  // Replicas that stay as they are.
  std::vector<Move> kept;
  // Containers that were retired earlier. They go with the service's next change, and are no
  // reason for one.
  std::vector<Move> leftovers;
  // Its job or its hook, which goes before the moves.
  std::optional<Move> job;
  // How many replicas the service has afterwards.
  uint32_t replicas = 0;
};

// The moves, and the service after them. The action and the changed fields are left for the caller.
v1::ServiceChange Describe(const ServiceMoves& service);

}  // namespace uc
