#include "machine/containers/replicas/verdicts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A monitor command that comes this soon after a replica became ready counts its period from then.
constexpr absl::Duration kJustReady = absl::Seconds(10);
// How long a stop with `no_wait` gives the container to end.
constexpr absl::Duration kQuickStop = absl::Seconds(1);

Verdict Succeeded() { return {v1::CommandResult()}; }

v1::CommandResult RecordedFailure(const v1::LocalReplica& record) {
  v1::CommandResult result;
  result.set_failure(record.failure().empty() ? "was stopped" : record.failure());
  result.set_output(record.output());
  result.set_unknown(record.end() == v1::LocalReplica::END_UNKNOWN);
  return result;
}

v1::CommandResult WasStopped() { return RecordedFailure({}); }

bool HasStarted(const ReplicaState& state, const v1::MachineCommand& command) {
  const v1::LocalReplica& record = state.record;
  const v1::ReplicaStatus::State status = state.status.state();
  if (IsSuspended(record))
    return record.replica().suspended() && status == v1::ReplicaStatus::STATE_STOPPED;
  if (command.no_wait() && !record.failure().empty()) return !record.unstarted();
  if (record.goal() != v1::LocalReplica::GOAL_RUN) return false;
  if (command.no_wait()) return HasBeenStarted(state);
  if (status == v1::ReplicaStatus::STATE_COMPLETED)
    return record.end() == v1::LocalReplica::END_COMPLETED;
  return !record.ready_run().empty() &&
         (status == v1::ReplicaStatus::STATE_RUNNING || (state.lapse && record.failure().empty()));
}

// Whether a later command has stopped the replica, or begun its next generation.
bool IsOvertaken(const ReplicaState& state, const v1::MachineCommand& command) {
  return state.generation() != command.generation() ||
         state.record.goal() != v1::LocalReplica::GOAL_RUN;
}

bool HasLapseFor(const ReplicaState& state, const v1::MachineCommand& command) {
  const int64_t revision = command.store_revision();
  return state.lapse && state.lapse->reported_to.value_or(revision) == revision;
}

}  // namespace

Verdict FailedWithOutput(const std::string& failure, const std::string& advice) {
  v1::CommandResult result;
  result.set_failure(ValidUtf8(failure));
  result.set_detail(advice);
  return {.result = result, .needs_output = true};
}

bool HasBeenStarted(const ReplicaState& state) {
  return !state.record.unstarted() && state.status.state() != v1::ReplicaStatus::STATE_UNKNOWN;
}

bool IsWanted(const v1::Replica& stored, const std::string& machine_id,
              const v1::MachineCommand& command) {
  return GoalOf(stored, machine_id) == v1::LocalReplica::GOAL_RUN &&
         stored.life() == command.generation();
}

v1::LocalReplica RecordFor(const v1::Replica& stored, const v1::MachineCommand& command) {
  v1::LocalReplica record;
  *record.mutable_replica() = stored;
  record.set_goal(v1::LocalReplica::GOAL_RUN);
  record.set_unstarted(true);
  ResetIdlePorts(record);
  if (IsJob(stored) && command.has_duration()) *record.mutable_time_limit() = command.duration();
  // Nobody waits to hear that the replica has been given up, so it never is.
  if (command.no_wait()) record.mutable_replica()->set_keep_trying(true);
  if (stored.suspended()) record.mutable_suspension()->mutable_stop_at();
  return record;
}

Verdict StartVerdict(const ReplicaState& state, const v1::MachineCommand& command) {
  const v1::LocalReplica& record = state.record;
  if (state.generation() != command.generation()) return {WasStopped()};
  if (HasStarted(state, command)) return Succeeded();
  if (IsSuspended(record) && !record.replica().suspended()) return {WasStopped()};
  const bool failed =
      record.goal() == v1::LocalReplica::GOAL_RUN ? !record.failure().empty() : state.settled();
  v1::CommandResult result;
  if (failed) {
    result = RecordedFailure(record);
    if (!record.failure().empty()) result.set_detail(state.advice);
  } else if (command.report_start() && record.goal() == v1::LocalReplica::GOAL_RUN &&
             HasBeenStarted(state)) {
    result.mutable_pending();
  } else {
    return {};
  }
  return {result};
}

std::optional<v1::CommandResult> RecordedJobResult(const v1::LocalReplica& record) {
  if (record.end() == v1::LocalReplica::END_UNSPECIFIED) return std::nullopt;
  return record.end() == v1::LocalReplica::END_COMPLETED ? v1::CommandResult()
                                                         : RecordedFailure(record);
}

Verdict JobVerdict(const ReplicaState& state) {
  return state.settled() || state.removed() ? Verdict{RecordedJobResult(state.record)} : Verdict();
}

Verdict StopVerdict(const ReplicaState& state, const v1::MachineCommand& command, absl::Time now) {
  if (state.settled() || state.generation() != command.generation()) return Succeeded();
  const bool signalled =
      state.status.state() == v1::ReplicaStatus::STATE_STOPPING && state.record.has_kill_at();
  if (!command.no_wait() || !signalled) return {};
  const absl::Time kill_at = FromProto(state.record.kill_at());
  const absl::Time answer_at = kill_at - StopGracePeriod(state.record.runtime_spec()) + kQuickStop;
  if (now < answer_at) return {.recheck_at = answer_at};
  if (now >= kill_at) return {};
  v1::CommandResult result;
  result.set_detail(absl::StrCat("has up to ",
                                 absl::FormatDuration(absl::Ceil(kill_at - now, absl::Seconds(1))),
                                 " to finish"));
  return {result};
}

MonitorStart BeginMonitor(ReplicaState& state, const v1::MachineCommand& command,
                          absl::Duration period, absl::Time now) {
  if (IsOvertaken(state, command)) return MonitorStart::kAtReadiness;
  const absl::Time soon = state.first_ready_at + std::max(period, kJustReady);
  if (state.lapse && !state.lapse->reported_to && state.lapse->time > soon) state.lapse.reset();
  if (HasLapseFor(state, command) || (!state.lapse && now <= soon))
    return MonitorStart::kAtReadiness;
  return state.status.state() == v1::ReplicaStatus::STATE_RUNNING ? MonitorStart::kNow
                                                                  : MonitorStart::kAfterCheck;
}

Verdict MonitorVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                       absl::Time until, absl::Time now) {
  if (IsOvertaken(state, command)) return {WasStopped()};
  if (HasLapseFor(state, command)) {
    return FailedWithOutput(
        absl::StrCat(state.lapse->what, " soon after it became ready", state.HealthSuffix()),
        state.advice);
  }
  if (!state.status.problem().empty())
    return FailedWithOutput("stopped answering soon after it became ready: " +
                            state.status.problem());
  const bool over = now >= until || state.status.state() == v1::ReplicaStatus::STATE_COMPLETED;
  return over ? Succeeded() : Verdict{.recheck_at = until};
}

void EndMonitor(ReplicaState& state, const v1::MachineCommand& command) {
  if (HasLapseFor(state, command)) state.lapse->reported_to = command.store_revision();
}

std::optional<v1::CommandResult> CheckResultOfRecord(const ReplicaState& state,
                                                     const v1::MachineCommand& command) {
  const v1::LocalReplica& record = state.record;
  if (state.generation() != command.generation() || IsSuspended(record)) return WasStopped();
  if (record.end() == v1::LocalReplica::END_COMPLETED && !IsMeantToServe(record))
    return v1::CommandResult();
  if (record.goal() != v1::LocalReplica::GOAL_RUN) return RecordedFailure(record);
  return std::nullopt;
}

Verdict CheckVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                     const CheckAttempt& attempt, absl::Time now) {
  if (auto result = CheckResultOfRecord(state, command)) return {result};
  const docker::ContainerInfo container = attempt.container.value_or(docker::ContainerInfo());
  std::string problem;
  if (!container.running) {
    problem = container.started_at ? "it " + DescribeExit(container) + state.HealthSuffix()
                                   : "it is not running";
    if (state.record.end() != v1::LocalReplica::END_UNSPECIFIED)
      return FailedWithOutput("is not ready, and is not to be restarted: " + problem);
  } else if (!attempt.probe.ok()) {
    problem = std::string(attempt.probe.message());
  } else if (!state.status.problem().empty()) {
    problem = state.status.problem();
  } else if (state.record.ready_run() != RunId(container) ||
             state.status.state() != v1::ReplicaStatus::STATE_RUNNING) {
    problem = "it has not stayed ready" + state.HealthSuffix();
  } else {
    return Succeeded();
  }
  absl::Duration timeout = ReadinessTimeout(container);
  if (command.has_check() && command.has_duration())
    timeout = std::min(timeout, FromProto(command.duration()));
  const absl::Duration waited = now - attempt.began;
  if (waited < timeout)
    return {.recheck_at = now + std::clamp(waited / 5, absl::Milliseconds(20), absl::Seconds(1))};
  return FailedWithOutput(
      absl::StrCat("did not become ready in ", absl::FormatDuration(timeout), ": ", problem),
      state.advice);
}

}  // namespace uc::replicas
