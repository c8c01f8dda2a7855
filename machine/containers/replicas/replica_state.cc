#include "machine/containers/replicas/replica_state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/joins.h"
#include "resolver/probed_ports.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A job keeps the rest of its record, because it runs once whatever its generation.
void BeginGeneration(const v1::Replica& replica, v1::LocalReplica& record) {
  *record.mutable_replica() = replica;
  if (IsJob(replica)) return;
  record.set_unstarted(true);
  record.clear_ready_run();
  record.clear_failure();
  record.clear_output();
  record.clear_end();
  record.clear_suspension();
  ResetIdlePorts(record);
  if (replica.suspended()) record.mutable_suspension()->mutable_stop_at();
}

absl::Status CheckInService(const v1::LocalReplica& record) {
  if (record.goal() == v1::LocalReplica::GOAL_RUN && !IsJob(record.replica()))
    return absl::OkStatus();
  return absl::FailedPreconditionError("it is not in service; to replace it: uc deploy");
}

}  // namespace

bool IsMeantToServe(const v1::LocalReplica& record) {
  return !record.replica().ports().empty() || record.replica().replaces_running() ||
         (record.runtime_spec().has_healthcheck() && !record.replica().may_complete());
}

void ResetIdlePorts(v1::LocalReplica& record) {
  std::set<uint32_t> idle(record.replica().idle_ports().begin(),
                          record.replica().idle_ports().end());
  idle.insert(record.replica().untried_ports().begin(), record.replica().untried_ports().end());
  record.mutable_idle_ports()->Assign(idle.begin(), idle.end());
}

v1::LocalReplica::Goal GoalOf(const v1::Replica& stored, const std::string& machine_id) {
  if (stored.machine_id() != machine_id || stored.phase() == v1::Replica::PHASE_LEAVING)
    return v1::LocalReplica::GOAL_REMOVE;
  return stored.phase() == v1::Replica::PHASE_RETIRED ? v1::LocalReplica::GOAL_STOP
                                                      : v1::LocalReplica::GOAL_RUN;
}

std::string RunId(const docker::ContainerInfo& container) {
  return absl::StrCat(absl::ToUnixNanos(container.started_at.value_or(absl::UnixEpoch())));
}

std::string DescribeExit(const docker::ContainerInfo& container) {
  return container.out_of_memory && container.exit_code != 0
             ? "ran out of memory"
             : absl::StrCat("exited with code ", container.exit_code);
}

ReplicaState::ReplicaState(v1::LocalReplica saved) : record(std::move(saved)) {
  has_health_check = record.runtime_spec().has_healthcheck();
  status.set_name(record.replica().name());
  status.set_address(record.address());
  *status.mutable_writable_volumes() = record.writable_volumes();
  *status.mutable_idle_ports() = record.idle_ports();
  status.set_suspended(IsSuspended(record));
  status.set_serves(record.serves());
}

bool ReplicaState::leaving() const {
  return status.state() == v1::ReplicaStatus::STATE_STOPPING ||
         (record.goal() != v1::LocalReplica::GOAL_RUN && !settled());
}

bool ReplicaState::address_idle() const {
  return settled() && !removed() && !IsOneOff(record.replica()) &&
         (record.goal() == v1::LocalReplica::GOAL_STOP || IsJob(record.replica()));
}

absl::Status ReplicaState::ReleaseAddress() {
  if (!address_idle()) return absl::UnavailableError("its address has just been put to use again");
  SetAddress("");
  return absl::OkStatus();
}

void ReplicaState::SetAddress(const std::string& address) {
  record.set_address(address);
  status.set_address(address);
}

std::string ReplicaState::HealthSuffix() const {
  return health.empty() ? "" : "; its last " + health;
}

bool ReplicaState::IsNewGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal) const {
  return record.goal() != v1::LocalReplica::GOAL_REMOVE &&
         std::pair(replica.life(), goal) > std::pair(generation(), record.goal());
}

void ReplicaState::SetGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal) {
  if (!IsNewGoal(replica, goal)) return;
  if (replica.life() > generation()) {
    BeginGeneration(replica, record);
    run = {};
    first_ready_at = absl::InfinitePast();
    lapse.reset();
    owner_awaited_since.reset();
    health.clear();
    advice.clear();
    *status.mutable_idle_ports() = record.idle_ports();
  }
  record.set_goal(goal);
}

absl::Status ReplicaState::Suspend(const v1::LocalReplica::Suspension& suspension, absl::Time now) {
  UC_RETURN_IF_ERROR(CheckInService(record));
  *record.mutable_suspension() = suspension;
  // The container may already be using up a longer grace period.
  if (record.has_kill_at() && suspension.has_grace_period()) {
    *record.mutable_kill_at() =
        ToProto(std::min(FromProto(record.kill_at()), now + FromProto(suspension.grace_period())));
  }
  SetStatus(status.state());
  return absl::OkStatus();
}

absl::Status ReplicaState::StopNow() {
  UC_RETURN_IF_ERROR(CheckInService(record));
  if (record.suspension().has_stop_at()) record.mutable_suspension()->mutable_stop_at()->Clear();
  SetStatus(status.state());
  return absl::OkStatus();
}

absl::Status ReplicaState::Resume() {
  UC_RETURN_IF_ERROR(CheckInService(record));
  record.mutable_suspension()->set_restart(true);
  record.mutable_suspension()->clear_stop_at();
  SetStatus(status.state());
  return absl::OkStatus();
}

void ReplicaState::SetStatus(v1::ReplicaStatus::State state) {
  const bool stop_scheduled =
      state == v1::ReplicaStatus::STATE_RUNNING && record.suspension().has_stop_at();
  status.set_state(stop_scheduled ? v1::ReplicaStatus::STATE_STOPPING : state);
  ready = status.state() == v1::ReplicaStatus::STATE_RUNNING;
  if (state != v1::ReplicaStatus::STATE_STARTING && state != v1::ReplicaStatus::STATE_UNHEALTHY)
    status.clear_awaits_calls();
  if (!ready && state != v1::ReplicaStatus::STATE_UNHEALTHY) status.clear_problem();
  if (!status.problem().empty()) status.set_state(v1::ReplicaStatus::STATE_UNHEALTHY);
  status.set_suspended(IsSuspended(record));
  // The suspension of a restart ends with the stop, but requests are to wait until the next run is
  // ready. They also wait for a replica that has stopped so that its volume can be moved.
  const bool resuming =
      record.has_suspension()
          ? record.suspension().restart()
          : run.released_volume || (status.resumes() && state == v1::ReplicaStatus::STATE_STARTING);
  status.set_resumes(resuming && status.state() != v1::ReplicaStatus::STATE_RUNNING);
}

std::optional<LivenessTarget> ReplicaState::liveness_target() const {
  // Until a new daemon has asked Docker, the other machines go by the status of the last daemon.
  const bool was_ready = status.state() == v1::ReplicaStatus::STATE_UNKNOWN &&
                         !record.ready_run().empty() && !record.has_suspension() &&
                         record.end() == v1::LocalReplica::END_UNSPECIFIED;
  if (!(ready || was_ready) || !CheckInService(record).ok()) return std::nullopt;
  LivenessTarget target = {.pid = pid,
                           .has_health_check = has_health_check,
                           .ports_at_start = ProbedPorts(record.replica(), status),
                           .may_be_task = record.replica().may_complete() && !record.serves() &&
                                          !UsesHostNetwork(record.runtime_spec()) &&
                                          !JoinsNetwork(record.replica())};
  for (const uint32_t port : record.idle_ports()) {
    if (target.idle_ports.size() < LivenessTarget::kMaxIdlePorts) target.idle_ports.insert(port);
  }
  if (const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(record.address());
      address.ok())
    target.endpoint = {*address, target.ports_at_start};
  return target;
}

void ReplicaState::SetProblem(int run_pid, const std::string& problem) {
  if (run_pid != pid || problem == status.problem() || !liveness_target()) return;
  status.set_problem(problem);
  SetStatus(v1::ReplicaStatus::STATE_RUNNING);
}

void ReplicaState::SetServes(bool serves) {
  record.set_serves(serves);
  status.set_serves(serves);
}

void ReplicaState::MarkOpen(const std::set<uint16_t>& ports) {
  auto& idle = *record.mutable_idle_ports();
  idle.erase(
      std::remove_if(idle.begin(), idle.end(), [&](uint32_t port) { return ports.contains(port); }),
      idle.end());
  *status.mutable_idle_ports() = idle;
}

}  // namespace uc::replicas
