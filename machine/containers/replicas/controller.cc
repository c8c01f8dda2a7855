// The Controller's state and its rounds. controller_commands.cc waits on that state.
#include "machine/containers/replicas/controller.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "google/protobuf/util/message_differencer.h"
#include "machine/containers/replicas/hooks.h"
#include "machine/containers/replicas/readiness.h"
#include "machine/containers/replicas/strays.h"
#include "proto/text.h"
#include "resolver/joins.h"

namespace uc::replicas {
namespace {

constexpr int kOutputLines = 20;
constexpr size_t kLastOutputBytes = 8192;

absl::Status IgnoreNotFound(absl::Status status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : std::move(status);
}

}  // namespace

Controller::Controller(const Dependencies& deps, v1::LocalReplica record)
    : deps_(deps),
      name_(record.replica().name()),
      project_(record.replica().project()),
      one_off_(IsOneOff(record.replica())),
      joins_(record.replica().joins().begin(), record.replica().joins().end()),
      state_(std::move(record)) {}

uint32_t Controller::generation() const { return Read(std::mem_fn(&ReplicaState::generation)); }
v1::LocalReplica Controller::record() const { return Read(std::mem_fn(&ReplicaState::record)); }
v1::ReplicaStatus Controller::status() const { return Read(std::mem_fn(&ReplicaState::status)); }
bool Controller::leaving() const { return Read(std::mem_fn(&ReplicaState::leaving)); }
bool Controller::removed() const { return Read(std::mem_fn(&ReplicaState::removed)); }

std::optional<LivenessTarget> Controller::liveness_target() const {
  if (paused_) return std::nullopt;
  return Read(std::mem_fn(&ReplicaState::liveness_target));
}

void Controller::SetPausedUntil(absl::Time end) {
  paused_ = end > absl::Now();
  const absl::MutexLock lock(&mutex_);
  if (state_.status.state() == v1::ReplicaStatus::STATE_RUNNING) state_.run.probe_passed_at = end;
}

absl::Status Controller::SetProblem(int pid, const std::string& problem) {
  if (Read([&](const ReplicaState& state) { return state.status.problem() == problem; }))
    return absl::OkStatus();
  LogInfo(name_, problem.empty() ? " answers again" : " cannot answer: ", problem);
  return Update([&](ReplicaState& state) {
    state.SetProblem(pid, problem);
    return absl::OkStatus();
  });
}

absl::Status Controller::MarkOpen(const std::set<uint16_t>& ports) {
  if (ports.empty()) return absl::OkStatus();
  return Update([&](ReplicaState& state) {
    state.MarkOpen(ports);
    return absl::OkStatus();
  });
}

absl::Status Controller::MarkServer() {
  return Update([](ReplicaState& state) {
    state.SetServes(true);
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> Controller::SetGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal) {
  // Every change in the store repeats the goal of every replica, so this case must be cheap.
  if (!Read([&](const ReplicaState& state) { return state.IsNewGoal(replica, goal); }))
    return false;
  UC_RETURN_IF_ERROR(Update([&](ReplicaState& state) {
    state.SetGoal(replica, goal);
    return absl::OkStatus();
  }));
  return true;
}

absl::Status Controller::Suspend(const v1::LocalReplica::Suspension& suspension) {
  return Update([&](ReplicaState& state) { return state.Suspend(suspension, absl::Now()); });
}

absl::Status Controller::StopNow() { return Update(&ReplicaState::StopNow); }
absl::Status Controller::Resume() { return Update(&ReplicaState::Resume); }

std::string Controller::address() const {
  return Read([](const ReplicaState& state) { return state.record.address(); });
}

absl::Time Controller::address_idle_since() const {
  const absl::MutexLock lock(&mutex_);
  return address_idle_since_;
}

absl::Status Controller::ReleaseAddress() {
  return UpdateSilently(&ReplicaState::ReleaseAddress).status();
}

absl::Status Controller::SetAddress(const std::string& address) {
  const auto set = [&](ReplicaState& state) {
    state.SetAddress(address);
    return absl::OkStatus();
  };
  return UpdateSilently(set).status();
}

absl::Status Controller::Update(const std::function<absl::Status(ReplicaState&)>& change) {
  UC_ASSIGN_OR_RETURN(const bool visible, UpdateSilently(change));
  if (visible) deps_.on_status();
  return absl::OkStatus();
}

absl::StatusOr<bool> Controller::UpdateSilently(
    const std::function<absl::Status(ReplicaState&)>& change) {
  using google::protobuf::util::MessageDifferencer;
  const absl::MutexLock lock(&mutex_);
  ReplicaState next = state_;
  UC_RETURN_IF_ERROR(change(next));
  if (!MessageDifferencer::Equals(next.record, state_.record))
    UC_RETURN_IF_ERROR(deps_.database.Save(kLocalReplicaPrefix + name_, next.record));
  const bool visible =
      next.removed() != state_.removed() || !MessageDifferencer::Equals(next.status, state_.status);
  state_ = std::move(next);
  address_idle_since_ =
      state_.address_idle() ? std::min(address_idle_since_, absl::Now()) : absl::InfiniteFuture();
  return visible;
}

bool Controller::Wake() {
  const absl::MutexLock lock(&mutex_);
  woken_ = true;
  return !state_.removed() && !std::exchange(reconciling_, true);
}

void Controller::Reconcile(const Cancellation& stopping) {
  const Cancellation::Hook wake(stopping, [this] {
    const absl::MutexLock lock(&mutex_);
    woken_ = true;
  });
  Action wait;
  while (!stopping.cancelled()) {
    Intent intent;
    {
      const absl::MutexLock lock(&mutex_);
      if (state_.removed() || (wait.delay == absl::InfiniteDuration() && !woken_)) {
        reconciling_ = false;
        return;
      }
      mutex_.AwaitWithTimeout(absl::Condition(&woken_), wait.delay);
      woken_ = false;
      intent = state_.intent();
    }
    wait = RunRound(intent, stopping);
    if (wait.error.ok()) continue;
    LogIfError(name_, wait.error);
    const absl::MutexLock lock(&mutex_);
    // A round that served an earlier intent must not fail the command that set the current one.
    if (intent != state_.intent()) continue;
    ++errors_;
    last_error_ = wait.error;
  }
}

Action Controller::RunRound(const Intent& intent, const Cancellation& stopping) {
  const absl::StatusOr<Observation> observed = Observe(intent);
  if (!observed.ok()) return RetryAfter(observed.status());
  Announce(*observed);
  if (observed->container && !observed->running() && KillStraysOnce(*observed->container))
    return RetryAfter(absl::OkStatus());

  std::optional<Action> action;
  ActionResult result;
  docker::ContainerConfig config;
  while (true) {
    const absl::Status saved = Update([&](ReplicaState& state) {
      action = action ? Continue(state, *observed, *action, result, absl::Now())
                      : Decide(state, *observed, absl::Now());
      return absl::OkStatus();
    });
    if (!saved.ok()) return RetryAfter(saved);
    if (!action->info.empty()) LogInfo(name_, " ", action->info);
    LogIfError(name_, action->warning);
    if (action->kind == Action::Kind::kWait) return *action;
    result = {};
    result.status = Perform(*action, *observed, stopping, config, result);
  }
}

bool Controller::KillStraysOnce(const docker::ContainerInfo& stopped) {
  const std::string started_by = record().engine_instance();
  if (started_by.empty() || !deps_.engine.HasLocalProcesses()) return false;
  const std::string instance = deps_.engine.InstanceId().value_or(started_by);
  if (instance == started_by || std::exchange(swept_instance_, instance) == instance ||
      KillStrays(stopped.id) == 0)
    return false;
  LogWarning(name_, " was killed, because Docker had lost track of it");
  return true;
}

absl::StatusOr<Observation> Controller::Observe(const Intent& intent) const {
  Observation observed = {.intent = intent};
  UC_ASSIGN_OR_RETURN(observed.container, Inspect());
  observed.time = absl::Now();
  const v1::LocalReplica record = this->record();
  observed.volumes = deps_.builder.CheckVolumesAvailable(record);
  observed.lost_address = HasLostAddress(record);
  if (observed.exited()) {
    UC_ASSIGN_OR_RETURN(observed.engine_instance, deps_.engine.InstanceId());
  }
  UC_ASSIGN_OR_RETURN(observed.owners, deps_.observe_owners(record.replica()));
  observed.blocked =
      !observed.running() && intent.goal == v1::LocalReplica::GOAL_RUN && deps_.must_wait(record);
  return observed;
}

absl::StatusOr<std::optional<docker::ContainerInfo>> Controller::Inspect() const {
  absl::StatusOr<docker::ContainerInfo> found = deps_.engine.InspectContainer(name_);
  if (absl::IsNotFound(found.status())) return std::nullopt;
  return found;
}

absl::Status Controller::Perform(const Action& action, const Observation& observed,
                                 const Cancellation& stopping, docker::ContainerConfig& config,
                                 ActionResult& result) const {
  using Kind = Action::Kind;
  docker::Engine& engine = deps_.engine;
  const ContainerBuilder& builder = deps_.builder;
  const v1::LocalReplica record = this->record();
  switch (action.kind) {
    case Kind::kWait:
      break;
    case Kind::kPrepareCreate: {
      if (HasLostAddress(record) || JoinsNetwork(record.replica()))
        UC_RETURN_IF_ERROR(deps_.renew_address(name_));
      UC_ASSIGN_OR_RETURN(ContainerBuilder::Prepared prepared,
                          builder.Prepare(this->record(), observed.owners));
      config = std::move(prepared.config);
      result.volumes = std::move(prepared.volumes);
      result.writable_volumes = std::move(prepared.writable_volumes);
      break;
    }
    case Kind::kCreate:
      return builder.WithoutSecrets(record.replica(), engine.CreateContainer(config));
    case Kind::kDiscard:
      return IgnoreNotFound(engine.RemoveContainer(name_));
    case Kind::kPrepareStart: {
      // A program may ask the engine for its own container as it starts.
      if (!record.replica().container_name().empty()) deps_.assign_names();
      UC_RETURN_IF_ERROR(builder.RestoreFiles(record));
      UC_ASSIGN_OR_RETURN(result.text, engine.InstanceId());
      result.volume_taken = !builder.CheckVolumesAvailable(record).ok();
      break;
    }
    case Kind::kStart:
      // The container's names and isolation rules must be in place for its first packet.
      deps_.on_status();
      return builder.WithoutSecrets(record.replica(), engine.StartContainer(name_));
    case Kind::kRunPostStart:
      return RunHooks(engine, name_, record.runtime_spec().post_start(), stopping);
    case Kind::kProbe: {
      absl::Status ready =
          ProbeReadiness(engine, record, *observed.container, stopping, &result.ports);
      result.container_ended =
          !ready.ok() && observed.container->healthcheck &&
          !engine.InspectContainer(name_).value_or(docker::ContainerInfo()).running;
      return ready;
    }
    case Kind::kRunPreStop:
      return RunHooks(engine, name_, record.runtime_spec().pre_stop(), stopping);
    case Kind::kSignal:
      return IgnoreNotFound(engine.SignalContainer(name_, action.text));
    case Kind::kKill:
      return IgnoreNotFound(engine.SignalContainer(name_, "SIGKILL"));
    case Kind::kRemove:
      if (observed.container && observed.container->started_at && deps_.before_removal)
        deps_.before_removal(record.replica(), stopping);
      // The next daemon runs the callback again.
      if (stopping.cancelled()) return absl::CancelledError("the daemon is stopping");
      if (observed.container) UC_RETURN_IF_ERROR(IgnoreNotFound(engine.RemoveContainer(name_)));
      UC_RETURN_IF_ERROR(builder.RemoveReplicaFiles(name_));
      deps_.on_observed({.record = record, .removed = true});
      break;
    case Kind::kReadOutput:
      result.text = LastOutput();
      break;
    case Kind::kAnnounceReady:
    case Kind::kAnnounceStartError:
      Announce(observed, action.error.message());
      break;
  }
  return absl::OkStatus();
}

void Controller::Announce(const Observation& observed, absl::string_view start_error) const {
  deps_.on_observed({.record = record(),
                     .container = observed.container ? &*observed.container : nullptr,
                     .start_error = std::string(start_error),
                     .released_volume = Read(
                         [](const ReplicaState& state) { return state.run.released_volume; })});
}

std::string Controller::LastOutput() const {
  std::string output = deps_.engine.LastOutput(name_, kOutputLines).value_or("");
  output.erase(0, output.size() - std::min(output.size(), kLastOutputBytes));
  return ValidUtf8(output);
}

}  // namespace uc::replicas
