// Decides what to do to one replica's container: create, start, probe, restart, stop or remove it.
//
// A driver works in rounds. It observes the container and calls Decide, then carries out each
// action and calls Continue with the result, until the action is kWait. It saves the state's record
// before every action. A daemon can die at any point, so whatever a later round must know is in
// that record or in the container.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/containers/replicas/owners.h"
#include "machine/containers/replicas/readiness.h"
#include "machine/containers/replicas/replica_state.h"

namespace uc::replicas {

// The facts from outside that one round goes by.
struct Observation {
  bool running() const { return container && container->running; }
  bool exited() const { return container && container->started_at && !container->running; }

  // The replica's intent just before the rest was observed.
  Intent intent;
  // When the container was inspected.
  absl::Time time;
  std::optional<docker::ContainerInfo> container;
  // Why the replica may not run on its volumes now, as while one is being moved; or OK.
  absl::Status volumes;
  // Changes whenever Docker or its machine restarts. Needed only once the container has exited.
  std::string engine_instance;
  // Whether a container that is on its way out still holds this one's volume or host port. Needed
  // only before a start.
  bool blocked = false;
  Owners owners;
  // Whether the address that the container was made with has gone to another replica.
  bool lost_address = false;
};

// One thing for the driver to do.
struct Action {
  enum class Kind : uint8_t {
    // Ends the round. The next begins after `delay`, or sooner if anything changes.
    kWait,
    // Makes the container's volumes and files. Gives the volumes.
    kPrepareCreate,
    kCreate,
    // Removes a container that has joined containers which are gone, so that it can be made again.
    kDiscard,
    // Puts back the container's files. Gives the engine instance.
    kPrepareStart,
    kStart,
    kRunPostStart,
    // Checks once whether the container is ready.
    kProbe,
    kRunPreStop,
    // Sends `text` as the stop signal. A container that has gone is no error.
    kSignal,
    // Sends SIGKILL, in the same way.
    kKill,
    // Removes the container and its files for good.
    kRemove,
    // Gives the container's last output, which is recorded with the failure in `text`.
    kReadOutput,
    // Tells the event recorder that the container is ready.
    kAnnounceReady,
    // Tells the event recorder that the container could not start, for the reason in `error`.
    kAnnounceStartError,
  };

  Kind kind = Kind::kWait;
  absl::Duration delay = absl::ZeroDuration();
  std::string text;
  // With kReadOutput: how the job has ended, if it has.
  v1::LocalReplica::End end = v1::LocalReplica::END_UNSPECIFIED;
  // With kWait: what ended the round early. The commands that wait for the replica get this error.
  absl::Status error;
  // Lines for the daemon's log.
  std::string info;
  absl::Status warning;
};

// What came of an action.
struct ActionResult {
  absl::Status status;
  // The engine instance after kPrepareStart, and the output after kReadOutput.
  std::string text;
  // The volumes after kPrepareCreate.
  std::vector<std::string> volumes;
  std::set<std::string> writable_volumes;
  // After kPrepareStart: whether a move has taken one of the volumes since the observation.
  bool volume_taken = false;
  // After a health check that failed: whether the container had ended under it.
  bool container_ended = false;
  // After kProbe.
  PortFindings ports;
};

// Returns the wait that follows an error.
Action RetryAfter(absl::Status error);

// Returns the first action of a round, and updates `state`.
Action Decide(ReplicaState& state, const Observation& observed, absl::Time now);

// Returns the action that follows `done` in the same round, and updates `state`. The intent may
// have changed while the action ran.
Action Continue(ReplicaState& state, const Observation& observed, const Action& done,
                const ActionResult& result, absl::Time now);

}  // namespace uc::replicas
