// What a machine knows about one of its replicas, and the changes that others may ask for.
//
// This file, decision.h and verdicts.h are the policy of a replica. They do no I/O and read no
// clock, so the simulation runs them as they are. controller.h drives them in the daemon.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/containers/replicas/liveness.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

inline bool IsJob(const v1::Replica& replica) { return replica.role() != v1::Replica::ROLE_SERVER; }

inline bool IsOneOff(const v1::Replica& replica) {
  return replica.role() == v1::Replica::ROLE_ONE_OFF;
}

// Returns whether a user has stopped the replica, or is about to.
inline bool IsSuspended(const v1::LocalReplica& record) {
  return record.has_suspension() && !record.suspension().restart();
}

// Returns whether the replica has neither been ready nor failed in its current generation.
inline bool IsOnFirstRun(const v1::LocalReplica& record) {
  return record.ready_run().empty() && record.failure().empty();
}

// Returns whether the replica has ports, or a health check of its own and may not complete. A
// rollout never counts the exit of such a replica as a success.
bool IsMeantToServe(const v1::LocalReplica& record);

// Returns whether the replica needs an address of its own, and has given it to another replica.
inline bool HasLostAddress(const v1::LocalReplica& record) {
  return record.address().empty() && record.runtime_spec().network_mode().empty();
}

// Sets the idle ports of a record whose replica begins a generation.
void ResetIdlePorts(v1::LocalReplica& record);

// Returns the goal that the store's record of a replica sets for the machine with that id.
v1::LocalReplica::Goal GoalOf(const v1::Replica& stored, const std::string& machine_id);

// Returns the text that tells the container's latest run from its other runs.
std::string RunId(const docker::ContainerInfo& container);

// Returns how the container's latest run ended, such as "exited with code 1".
std::string DescribeExit(const docker::ContainerInfo& container);

// What rollouts and users want of a replica. Work that began under one intent is out of date under
// the next.
struct Intent {
  bool operator==(const Intent&) const = default;

  uint32_t generation = 0;
  v1::LocalReplica::Goal goal = v1::LocalReplica::GOAL_UNSPECIFIED;
  bool suspended = false;
};

// The whole state of one replica on its machine, as a value that can be copied. Only `record` is
// kept on disk. A new daemon starts from the record alone, and learns the rest from the container.
struct ReplicaState {
  // The timers and counters of the container's current run.
  struct Run {
    // When to start the container again. Set once a run has ended and a restart is decided.
    std::optional<absl::Time> restart_at;
    // How many restarts in a row have not lasted.
    uint32_t attempts = 0;
    std::optional<absl::Time> first_probed_at;
    absl::Time probe_passed_at = absl::InfinitePast();
    std::optional<absl::Time> unhealthy_since;
    // Since when a job that may have been started has shown no sign of it.
    std::optional<absl::Time> start_in_doubt_since;
    // Whether the container was stopped to release a volume.
    bool released_volume = false;
    // The runs of the owners at the last start that the engine refused.
    std::string refused_with_owners;
  };

  // A loss of readiness, kept until a rollout's monitor command has reported it.
  struct Lapse {
    std::string what;
    absl::Time time;
    // The store revision of the monitor command that reported the lapse.
    std::optional<int64_t> reported_to;
  };

  explicit ReplicaState(v1::LocalReplica saved);

  uint32_t generation() const { return record.replica().life(); }
  Intent intent() const { return {generation(), record.goal(), IsSuspended(record)}; }
  // Whether the container has ended, and nothing more is to be done for the current goal.
  bool settled() const {
    return settled_at.generation == generation() && settled_at.goal == record.goal();
  }
  // Whether the container has been removed for good.
  bool removed() const { return settled_at.goal == v1::LocalReplica::GOAL_REMOVE; }
  // Whether the container is to end, and may still be running.
  bool leaving() const;
  // Whether the container has ended, and only an undo could start it again.
  bool address_idle() const;
  // Returns "; its last health check ..." to append to a failure, or nothing.
  std::string HealthSuffix() const;

  // Returns whether the goal, for the generation of `replica`, comes after the current one. Nothing
  // comes after removal.
  bool IsNewGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal) const;
  // Sets the goal if it is new, so that a late command changes nothing.
  void SetGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal);

  // Takes the replica out of service for `uc stop` or `uc restart`.
  absl::Status Suspend(const v1::LocalReplica::Suspension& suspension, absl::Time now);
  // Ends the time that a suspended replica has to finish its requests.
  absl::Status StopNow();
  // Ends a suspension. Also starts a container that has ended for good, or awaits its restart.
  absl::Status Resume();

  // Gives up an idle address, and fails for any other. If the replica is to run again, its
  // container is made anew with another address.
  absl::Status ReleaseAddress();
  void SetAddress(const std::string& address);

  // Sets the state in `status`, which says "stopping" as soon as a stop is scheduled, and
  // "unhealthy" while a running container has a problem.
  void SetStatus(v1::ReplicaStatus::State state);

  // Returns what to watch, if the replica would get traffic but for a problem.
  std::optional<LivenessTarget> liveness_target() const;
  // Records why the run with that pid cannot answer, or with an empty text that it can.
  void SetProblem(int run_pid, const std::string& problem);
  // Records that ports which were idle have been seen to listen.
  void MarkOpen(const std::set<uint16_t>& ports);
  // Records whether the replica has shown itself to be a server.
  void SetServes(bool serves);

  v1::LocalReplica record;
  v1::ReplicaStatus status;
  Run run;
  // The last intent under which the container came to rest.
  Intent settled_at;
  // When this generation first became ready, as far as this daemon has seen.
  absl::Time first_ready_at = absl::InfinitePast();
  std::optional<Lapse> lapse;
  // When this generation first had to wait for an owner.
  std::optional<absl::Time> owner_awaited_since;
  // What the last failed health check said.
  std::string health;
  // Why the current run is not ready, and what it is waited for to do.
  std::string obstacle;
  std::string awaited;
  // How the latest run that ended by itself did so.
  std::string last_exit;
  // What the user may change about the latest failure, and about that exit. See advice.h.
  std::string advice;
  std::string exit_advice;
  // When a rollout last asked patiently for the replica.
  absl::Time awaited_at = absl::InfinitePast();
  // Whether the container counts as ready, apart from `status.problem`.
  bool ready = false;
  // What Docker last said of the container.
  int pid = 0;
  bool has_health_check = false;
  absl::Duration readiness_timeout;
  absl::Duration monitor_period;
};

}  // namespace uc::replicas
