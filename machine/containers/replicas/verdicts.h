// Decides from a replica's state whether a rollout's command is over, and with what result.
// peer.proto describes the commands. A replica that fails is a result with `failure` set, and
// with any advice in `detail`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "machine/containers/replicas/replica_state.h"
#include "uc/v1/peer.pb.h"

namespace uc::replicas {

// Returns whether the store still wants the replica to run on that machine, in the generation that
// a command to start it names.
bool IsWanted(const v1::Replica& stored, const std::string& machine_id,
              const v1::MachineCommand& command);

// Returns the first record of a replica that the command starts, without its spec and address.
v1::LocalReplica RecordFor(const v1::Replica& stored, const v1::MachineCommand& command);

// The answer to a command, or when to ask for it again.
struct Verdict {
  // Unset while the command has to wait.
  std::optional<v1::CommandResult> result;
  // Whether the driver is to add the container's last output to the result.
  bool needs_output = false;
  // When the verdict can change even though the state has not.
  absl::Time recheck_at = absl::InfiniteFuture();
};

// Returns a failure, to which the driver adds the container's output.
Verdict FailedWithOutput(const std::string& failure, const std::string& advice = "");

// Returns whether the replica's container has been started in its current generation.
bool HasBeenStarted(const ReplicaState& state);

// A start is over once the replica has been ready. A later lapse is for the monitor to report.
// With `report_start`, the result is pending until then.
Verdict StartVerdict(const ReplicaState& state, const v1::MachineCommand& command);

// Returns the result of a job whose end is in its record.
std::optional<v1::CommandResult> RecordedJobResult(const v1::LocalReplica& record);

// A job is over once its end is recorded and its status shows that.
Verdict JobVerdict(const ReplicaState& state);

// A stop or a removal is over once the container has ended. With `no_wait` it is over a second
// after the stop signal.
Verdict StopVerdict(const ReplicaState& state, const v1::MachineCommand& command, absl::Time now);

// Where the period of a monitor command begins.
enum class MonitorStart : uint8_t {
  // The replica has only just become ready, and the time since then counts.
  kAtReadiness,
  kNow,
  // The replica is not ready, so it must first pass a check.
  kAfterCheck,
};

// Also forgets a lapse that came long after readiness, and so has nothing to do with the rollout.
MonitorStart BeginMonitor(ReplicaState& state, const v1::MachineCommand& command,
                          absl::Duration period, absl::Time now);

// A monitor is over at a lapse, or else at `until`. Once it is, the driver calls EndMonitor.
Verdict MonitorVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                       absl::Time until, absl::Time now);

// Marks a lapse as reported, so that only a repeat of this command hears of it again.
void EndMonitor(ReplicaState& state, const v1::MachineCommand& command);

// One attempt of a check command.
struct CheckAttempt {
  std::optional<docker::ContainerInfo> container;
  // What the readiness probe said, if the container runs.
  absl::Status probe;
  // When the command's first attempt began.
  absl::Time began;
};

// Returns the result of a check if the record alone settles it.
std::optional<v1::CommandResult> CheckResultOfRecord(const ReplicaState& state,
                                                     const v1::MachineCommand& command);

// A check is over once a fresh probe passes and the status agrees, or the time for that is up.
Verdict CheckVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                     const CheckAttempt& attempt, absl::Time now);

}  // namespace uc::replicas
