#include "machine/containers/replicas/patient_verdict.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "resolver/probed_ports.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kReportInterval = absl::Seconds(2);
// Some programs exit on purpose after a first set-up, so one exit is no crash loop.
constexpr uint32_t kExitsOfCrashLoop = 4;
constexpr int kIdlePortsShown = 4;

bool IsUnprobed(const ReplicaState& state) {
  return !state.has_health_check && ProbedPorts(state.record.replica(), state.status).empty();
}

Verdict CameUp(const ReplicaState& state, const v1::MachineCommand& command) {
  v1::CommandResult result;
  if (state.status.state() == v1::ReplicaStatus::STATE_COMPLETED) {
    result.set_detail("has completed");
    return {result};
  }
  result.set_unprobed(IsUnprobed(state));
  const auto& idle = state.record.idle_ports();
  if (command.has_start() && !state.has_health_check && !idle.empty()) {
    result.set_detail(absl::StrCat(
        "nothing listens yet on its port ",
        absl::StrJoin(idle.begin(), idle.begin() + std::min(idle.size(), kIdlePortsShown), ", "),
        idle.size() > kIdlePortsShown ? " and more" : ""));
  }
  return {result};
}

// Describes the latest exit of a replica that has had one.
std::string DescribeExits(const ReplicaState& state) {
  const uint32_t restarts = state.status.restarts();
  // A new daemon has not seen the exit itself.
  return absl::StrCat(
      state.last_exit.empty() ? absl::StrCat("exited with code ", state.status.exit_code())
                              : state.last_exit,
      state.record.ready_run().empty() ? " before" : " soon after", " it became ready",
      restarts == 0 ? "" : absl::StrCat(", and was started ", restarts + 1, " times"),
      state.HealthSuffix());
}

Verdict StillPending(const ReplicaState& state, absl::Time now) {
  const absl::Duration unready = now - state.run.first_probed_at.value_or(now);
  // A run that has outlasted the others of a crash loop may be the one that comes up.
  const bool crashes =
      !state.last_exit.empty() && (state.run.restart_at || unready < absl::Seconds(10));
  Verdict verdict;
  std::string awaited = state.awaited.empty() ? "it to become ready" : state.awaited;
  if (crashes) {
    verdict = FailedWithOutput(DescribeExits(state));
    awaited = "it to stay up";
  } else if (!state.status.problem().empty()) {
    verdict =
        FailedWithOutput("stopped answering soon after it became ready: " + state.status.problem());
    awaited = "it to answer again";
  } else {
    verdict = FailedWithOutput(absl::StrCat(
        "did not become ready in ", absl::FormatDuration(absl::Ceil(unready, absl::Seconds(1))),
        state.obstacle.empty() ? "" : ": ", state.obstacle));
  }
  v1::CommandResult& result = verdict.result.value();
  result.set_detail(absl::StrCat(crashes ? state.last_exit + "; " : "", "waiting for ", awaited));
  v1::CommandResult::Pending& pending = *result.mutable_pending();
  pending.set_failing(crashes && state.run.restart_at && state.run.attempts >= kExitsOfCrashLoop);
  *pending.mutable_allowance() = ToProto(state.readiness_timeout);
  pending.set_advice(crashes ? state.exit_advice : state.advice);
  return verdict;
}

// Returns whether the container cannot find its program, and has no volume on which another
// service could put it.
bool LacksProgram(const ReplicaState& state) {
  return state.run.restart_at && state.record.volumes().empty() &&
         MeansCannotRun(state.status.exit_code());
}

}  // namespace

Verdict PatientVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                       absl::Time began, absl::Time now) {
  using Status = v1::ReplicaStatus;
  const v1::LocalReplica& record = state.record;
  const Status::State status = state.status.state();
  if (state.generation() != command.generation() || IsSuspended(record) ||
      record.goal() != v1::LocalReplica::GOAL_RUN) {
    return StartVerdict(state, command);
  }
  if (record.end() != v1::LocalReplica::END_UNSPECIFIED) {
    if (!state.settled()) return {};
    if (status == Status::STATE_COMPLETED && !IsMeantToServe(record)) return CameUp(state, command);
    return FailedWithOutput(DescribeExits(state), state.exit_advice);
  }
  if (LacksProgram(state)) return FailedWithOutput(DescribeExits(state), state.exit_advice);
  if (status == Status::STATE_RUNNING && !record.ready_run().empty()) {
    if (!command.has_monitor()) return CameUp(state, command);
    const absl::Time until =
        std::max(state.run.probe_passed_at, FromProto(state.status.started_at())) +
        (command.has_duration() ? FromProto(command.duration()) : state.monitor_period);
    return now >= until ? CameUp(state, command) : Verdict{.recheck_at = until};
  }
  if (!HasBeenStarted(state)) return {};
  const absl::Time report_at = command.report_start() ? began : began + kReportInterval;
  return now >= report_at ? StillPending(state, now) : Verdict{.recheck_at = report_at};
}

}  // namespace uc::replicas
