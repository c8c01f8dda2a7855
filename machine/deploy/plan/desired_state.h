// The values that the parts of the planner pass to each other: the state that one stage of a
// rollout is to reach, and the operations on replicas that reach it. All pointers here point into
// the specs and the ClusterState that the planner was given, which must outlive these values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

inline bool IsJob(const v1::ServiceSpec* spec) {
  return spec != nullptr && spec->mode() == v1::ServiceSpec::MODE_JOB;
}

// What one service is to be at the end of the stage.
struct DesiredService {
  std::string name;
  // The spec to reach. Null if the service is to be removed.
  const v1::ServiceSpec* spec = nullptr;
  // The spec being replaced: the committed one, or in an undo the rollout's. Null if there is none.
  const v1::ServiceSpec* previous = nullptr;
  // The revision under which the store keeps `spec`.
  uint64_t revision = 0;
  // Why containers that already match `spec` are replaced anyway. Empty if they are kept.
  std::string recreate_reason;
  // See Deployment.stay_stopped.
  bool stay_stopped = false;
};

// The goal of one stage of a rollout. A rollout's first stage is the plan that the user saw
// (kUpdate). Later stages continue that plan after a pause or a lost machine (kResume), or go back
// to the committed specs (kUndo).
struct DesiredState {
  enum Kind { kUpdate, kResume, kUndo };

  // Returns the settings, such as order and parallelism, by which this stage replaces the service's
  // replicas.
  v1::RolloutConfig RolloutConfigOf(const DesiredService& service) const;

  bool IsRelocation() const { return relocation != v1::Relocation::PURPOSE_UNSPECIFIED; }

  Kind kind = kUpdate;
  std::string project;
  // The rollout's revision number.
  uint64_t revision = 0;
  // The index that the stage's first step gets among all steps of the rollout.
  uint32_t first_step = 0;
  bool skip_health = false;
  // The services that the stage covers, by name. The project's other services are left alone.
  std::map<std::string, DesiredService> services;
  // The names of the replicas that earlier stages were to stop.
  std::set<std::string> outgoing;
  // Set if the rollout only moves replicas of the committed specs.
  v1::Relocation::Purpose relocation = v1::Relocation::PURPOSE_UNSPECIFIED;
  // In a resumption, RolloutRecord.jobs_done.
  std::set<std::string> jobs_done;
};

// Returns the settings for going back from `newer` to `older`: the newer spec's `rollback_config`,
// or else the older spec's. An order or a parallelism that is not set there comes from the newer
// `update_config`. `newer` is null if the rollout removes the service.
v1::RolloutConfig UndoConfig(const v1::ServiceSpec& older, const v1::ServiceSpec* newer);

// One operation on one replica: add, replace, remove or reroute it, or run it as a job. MakeSteps
// expands each operation into steps.
struct ReplicaOp {
  bool Starts() const {
    return action == v1::ReplicaChange::ACTION_ADD || action == v1::ReplicaChange::ACTION_REPLACE;
  }
  bool Retires() const {
    return action == v1::ReplicaChange::ACTION_REMOVE ||
           action == v1::ReplicaChange::ACTION_REPLACE;
  }

  v1::ReplicaChange::Action action;
  uint32_t slot = 0;
  // The replica that is replaced, removed or rerouted. Null for an addition and for a job.
  const ObservedReplica* old = nullptr;
  // The machine where the replica ends up, or for a removal the machine that it leaves.
  const ObservedMachine* machine = nullptr;
  std::string reason;
  // An existing replica that is put into service instead of a new one. Null if a new one is
  // created.
  const ObservedReplica* reused = nullptr;
  // For a replacement, whether the old replica stops before the new one starts.
  bool stop_first = false;
  // Whether the replica starts together with an owner of its namespaces, whose pace it then keeps.
  bool follows_owner = false;
  // What a new container shares with others.
  std::vector<v1::Join> joins;
};

// Returns the name of the container that the operation creates. `label` stands in place of the
// slot, if it is not empty.
std::string NewReplicaName(const DesiredState& desired, const DesiredService& service,
                           const ReplicaOp& op, const ClusterState& observed,
                           std::string label = "");

// The scheduling result for one service: what happens to each of its replicas, and on which
// machine. It does not yet say in what order; MakeSteps decides that.
struct ServicePlan {
  bool StartsContainers() const;

  const DesiredService* desired = nullptr;
  std::vector<ReplicaOp> ops;
  // The replicas whose containers stay as they are.
  std::vector<ReplicaOp> kept;
  // The removals of containers that were retired earlier. They are carried out with the service's
  // next change, and do not cause a change by themselves.
  std::vector<ReplicaOp> leftovers;
  // The service's job or hook, which runs before the other operations.
  std::optional<ReplicaOp> job;
  // The numbers of the steps of `pre_start` that run once in this stage, before the first new
  // container. A step that an earlier stage has begun has the operation that holds its container.
  std::map<uint32_t, std::optional<ReplicaOp>> shared_steps;
  // How many replicas the service has afterwards.
  uint32_t replicas = 0;
  // Why a join makes its replicas stop first. Empty if none does.
  std::string joined_stop_reason;
};

// Converts a service's plan to the form that clients see. The caller fills in the action and the
// changed fields.
v1::ServiceChange DescribeServicePlan(const ServicePlan& service);

}  // namespace uc::plan
