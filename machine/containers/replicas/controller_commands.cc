// How a Controller waits for the result of a command. Nothing here changes the container.
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/replicas/controller.h"
#include "machine/containers/replicas/patient_verdict.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kResumeTimeout = absl::Seconds(30);

absl::Status DaemonRestarting() { return absl::UnavailableError("the daemon is restarting"); }

}  // namespace

Controller::Result Controller::AwaitStart(const v1::MachineCommand& command,
                                          const Cancellation& cancellation) {
  if (command.patient()) return AwaitPatiently(command, cancellation);
  return AwaitVerdict(
      [&](const ReplicaState& state, absl::Time) { return StartVerdict(state, command); },
      cancellation);
}

Controller::Result Controller::AwaitJob(const Cancellation& cancellation) {
  // A result that is on disk stands even while Docker is away, and so no round can settle.
  if (const absl::MutexLock lock(&mutex_); !reconciling_) {
    if (auto result = RecordedJobResult(state_.record)) return *result;
  }
  return AwaitVerdict([](const ReplicaState& state, absl::Time) { return JobVerdict(state); },
                      cancellation);
}

Controller::Result Controller::AwaitStopped(const v1::MachineCommand& command,
                                            const Cancellation& cancellation) {
  return AwaitVerdict(
      [&](const ReplicaState& state, absl::Time now) { return StopVerdict(state, command, now); },
      cancellation);
}

Controller::Result Controller::Monitor(const v1::MachineCommand& command,
                                       const Cancellation& cancellation) {
  if (command.patient()) return AwaitPatiently(command, cancellation);
  const absl::Duration period =
      command.has_duration()
          ? FromProto(command.duration())
          : MonitorPeriod(deps_.engine.InspectContainer(name_).value_or(docker::ContainerInfo()));
  MonitorStart start = MonitorStart::kNow;
  absl::Time ready_at;
  {
    const absl::MutexLock lock(&mutex_);
    start = BeginMonitor(state_, command, period, absl::Now());
    ready_at = state_.first_ready_at;
  }
  if (start == MonitorStart::kAfterCheck) {
    UC_ASSIGN_OR_RETURN(v1::CommandResult checked, Check(command, cancellation));
    if (!checked.failure().empty()) return checked;
  }
  const absl::Time until = (start == MonitorStart::kAtReadiness ? ready_at : absl::Now()) + period;
  UC_ASSIGN_OR_RETURN(
      v1::CommandResult result,
      AwaitVerdict([&](const ReplicaState& state,
                       absl::Time now) { return MonitorVerdict(state, command, until, now); },
                   cancellation));
  const absl::MutexLock lock(&mutex_);
  if (!result.failure().empty()) EndMonitor(state_, command);
  return result;
}

Controller::Result Controller::Check(const v1::MachineCommand& command,
                                     const Cancellation& cancellation) {
  if (command.patient()) return AwaitPatiently(command, cancellation);
  CheckAttempt attempt = {.began = absl::Now()};
  while (true) {
    const auto result =
        Read([&](const ReplicaState& state) { return CheckResultOfRecord(state, command); });
    if (result) return *result;
    UC_ASSIGN_OR_RETURN(attempt.container, Inspect());
    if (attempt.container && attempt.container->running)
      attempt.probe = ProbeReadiness(deps_.engine, record(), *attempt.container, cancellation);
    if (cancellation.cancelled()) return DaemonRestarting();
    const Verdict verdict = Read([&](const ReplicaState& state) {
      return CheckVerdict(state, command, attempt, absl::Now());
    });
    if (verdict.result) return ResultOf(verdict);
    if (!cancellation.Sleep(verdict.recheck_at - absl::Now())) return DaemonRestarting();
  }
}

Controller::Result Controller::AwaitPatiently(const v1::MachineCommand& command,
                                              const Cancellation& cancellation) {
  const absl::Time began = absl::Now();
  {
    const absl::MutexLock lock(&mutex_);
    state_.awaited_at = began;
  }
  return AwaitVerdict([&](const ReplicaState& state,
                          absl::Time now) { return PatientVerdict(state, command, began, now); },
                      cancellation);
}

absl::Status Controller::AwaitSuspension(const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(Await(
      [](const ReplicaState& state) {
        return !state.record.has_suspension() ||
               state.record.goal() != v1::LocalReplica::GOAL_RUN ||
               (IsSuspended(state.record) &&
                state.status.state() == v1::ReplicaStatus::STATE_STOPPED);
      },
      cancellation));
  // If the engine refuses to start the container, this wait returns the reason.
  return Await(
      [](const ReplicaState& state) {
        return state.record.has_suspension() || !state.record.unstarted();
      },
      cancellation, absl::Now() + kResumeTimeout);
}

absl::Status Controller::AwaitConditionOrEnd(
    const std::function<bool(const v1::LocalReplica&, const v1::ReplicaStatus&)>& done,
    const Cancellation& cancellation) {
  return Await(
      [&](const ReplicaState& state) {
        return state.record.end() != v1::LocalReplica::END_UNSPECIFIED ||
               done(state.record, state.status);
      },
      cancellation);
}

Controller::Result Controller::AwaitVerdict(
    const std::function<Verdict(const ReplicaState&, absl::Time now)>& judge,
    const Cancellation& cancellation) {
  Verdict verdict;
  while (!verdict.result) {
    const absl::Time now = absl::Now();
    const absl::Time deadline = verdict.recheck_at;
    const auto changed = [&](const ReplicaState& state) {
      // The first result stands, even if the state moves on before this thread wakes.
      if (!verdict.result) verdict = judge(state, now);
      return verdict.result || verdict.recheck_at != deadline;
    };
    UC_RETURN_IF_ERROR(Await(changed, cancellation, deadline));
  }
  return ResultOf(std::move(verdict));
}

v1::CommandResult Controller::ResultOf(Verdict verdict) const {
  if (verdict.needs_output) verdict.result->set_output(LastOutput());
  return *std::move(verdict.result);
}

absl::Status Controller::Await(const std::function<bool(const ReplicaState&)>& done,
                               const Cancellation& cancellation, absl::Time deadline) {
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  const absl::MutexLock lock(&mutex_);
  const int errors = errors_;
  bool is_done = false;
  const auto over = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    is_done = is_done || done(state_);
    return is_done || cancelled || errors_ != errors;
  };
  if (!mutex_.AwaitWithDeadline(absl::Condition(&over), deadline) || is_done)
    return absl::OkStatus();
  return cancelled ? DaemonRestarting() : last_error_;
}

}  // namespace uc::replicas
