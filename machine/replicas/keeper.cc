#include "machine/replicas/keeper.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/replicas/readiness.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc {
namespace {

using Local = v1::LocalReplica;
using Status = v1::ReplicaStatus;

constexpr absl::Duration kNow = absl::ZeroDuration();
constexpr absl::Duration kWhenDisturbed = absl::InfiniteDuration();
constexpr absl::Duration kAfterError = absl::Seconds(2);
// A run shorter than this doubles the wait before the next.
constexpr absl::Duration kSteadyRun = absl::Seconds(10);
constexpr int kOutputLines = 20;
constexpr size_t kMaxOutputBytes = 8192;

std::string RunId(const ContainerInfo& container) {
  return absl::StrCat(absl::ToUnixNanos(container.started_at.value_or(absl::UnixEpoch())));
}

std::string Ending(const ContainerInfo& container) {
  return container.out_of_memory ? "ran out of memory"
                                 : absl::StrCat("exited with code ", container.exit_code);
}

absl::Duration RestartDelay(int quick_exits) {
  if (quick_exits == 0) return kNow;
  return std::min(absl::Milliseconds(100) * (1 << std::min(quick_exits, 10)), absl::Seconds(30));
}

}  // namespace

Keeper::Keeper(const Surroundings& surroundings, v1::LocalReplica record)
    : surroundings_(surroundings), name_(record.replica().name()), record_(std::move(record)) {
  status_.set_name(name_);
  status_.set_address(record_.address());
}

v1::LocalReplica Keeper::record() const {
  const absl::MutexLock lock(&mutex_);
  return record_;
}

v1::ReplicaStatus Keeper::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

bool Keeper::gone() const {
  const absl::MutexLock lock(&mutex_);
  return gone_;
}

absl::Status Keeper::SetGoal(v1::LocalReplica::Goal goal) {
  if (goal <= record().goal()) return absl::OkStatus();
  return Edit([&](Local& record) { record.set_goal(std::max(goal, record.goal())); });
}

bool Keeper::Disturb() {
  const absl::MutexLock lock(&mutex_);
  disturbed_ = true;
  return !gone_ && !std::exchange(tended_, true);
}

void Keeper::Tend(const Cancellation& stopping) {
  const Cancellation::Hook wake(stopping, [this] {
    const absl::MutexLock lock(&mutex_);
    disturbed_ = true;
  });
  absl::Duration delay = kNow;
  while (!stopping.cancelled()) {
    {
      const absl::MutexLock lock(&mutex_);
      if (gone_ || (delay == kWhenDisturbed && !disturbed_)) {
        tended_ = false;
        return;
      }
      mutex_.AwaitWithTimeout(absl::Condition(&disturbed_), delay);
      disturbed_ = false;
    }
    const absl::StatusOr<absl::Duration> next = Step();
    delay = next.value_or(kAfterError);
    if (next.ok()) continue;
    LogIfError(name_, next.status());
    const absl::MutexLock lock(&mutex_);
    ++errors_;
    last_error_ = next.status();
  }
}

absl::StatusOr<absl::Duration> Keeper::Step() {
  const Local record = this->record();
  std::optional<ContainerInfo> container;
  if (auto found = surroundings_.engine.InspectContainer(name_); found.ok()) {
    container = *std::move(found);
  } else if (!absl::IsNotFound(found.status())) {
    engine_lapsed_ = engine_lapsed_ || absl::IsUnavailable(found.status());
    return found.status();
  }

  if (record.goal() != Local::GOAL_RUN) {
    UC_RETURN_IF_ERROR(StepToRest(record, container));
    return container && container->running ? kNow : kWhenDisturbed;
  }
  if (container && container->running) return StepToReady(record, *container);

  absl::StatusOr<absl::Duration> next = kNow;
  if (container) {
    next = StepToRunning(record, *container);
  } else {
    Report(record.ready_run().empty() ? Status::STATE_STARTING : Status::STATE_MISSING, container);
    if (const absl::Status created = surroundings_.create(record); !created.ok()) next = created;
  }
  if (next.ok() || IsTransient(next.status()) || !record.ready_run().empty()) return next;
  return Fail(absl::StrCat("could not start: ", next.status().message()));
}

absl::StatusOr<absl::Duration> Keeper::StepToRunning(const v1::LocalReplica& record,
                                                     const ContainerInfo& container) {
  if (container.started_at) {
    if (record.ready_run().empty() && !engine_lapsed_) {
      return Fail(Ending(container) + " before it became ready");
    }
    Report(Status::STATE_RESTARTING, container);
    const absl::Time now = absl::Now();
    if (!restart_at_) {
      LogInfo(name_, " ", Ending(container), "; starting it again");
      quick_exits_ = now - *container.started_at < kSteadyRun ? quick_exits_ + 1 : 0;
      restart_at_ = now + RestartDelay(quick_exits_);
    }
    if (now < *restart_at_) return *restart_at_ - now;
  }
  UC_RETURN_IF_ERROR(surroundings_.engine.StartContainer(name_));
  engine_lapsed_ = false;
  if (std::exchange(restart_at_, std::nullopt)) {
    const absl::MutexLock lock(&mutex_);
    status_.set_restarts(status_.restarts() + 1);
  }
  return kNow;
}

absl::StatusOr<absl::Duration> Keeper::StepToReady(const v1::LocalReplica& record,
                                                   const ContainerInfo& container) {
  if (record.ready_run() == RunId(container)) {
    Report(container.unhealthy ? Status::STATE_UNHEALTHY : Status::STATE_RUNNING, container);
    return kWhenDisturbed;
  }
  const absl::Duration timeout = ReadinessTimeout(container);
  const absl::Duration age = absl::Now() - container.started_at.value_or(absl::Now());
  Report(age < timeout ? Status::STATE_STARTING : Status::STATE_UNHEALTHY, container);

  const absl::Status ready = container.healthy
                                 ? absl::OkStatus()
                                 : ProbeReadiness(surroundings_.engine, record, container);
  if (ready.ok()) {
    UC_RETURN_IF_ERROR(Edit([&](Local& edited) { edited.set_ready_run(RunId(container)); }));
    const absl::MutexLock lock(&mutex_);
    if (record.ready_run().empty()) monitor_until_ = absl::Now() + MonitorPeriod(container);
    return kNow;
  }
  if (age >= timeout && record.ready_run().empty()) {
    return Fail(absl::StrCat("did not become ready in ", absl::FormatDuration(timeout), ": ",
                             ready.message()));
  }
  // Waiting a share of its age finds a quick container quickly, and costs a slow one little.
  return std::clamp(age / 5, absl::Milliseconds(20), absl::Seconds(2));
}

absl::Status Keeper::StepToRest(const v1::LocalReplica& record,
                                const std::optional<ContainerInfo>& container) {
  if (container && container->running) return surroundings_.engine.StopContainer(name_);
  const bool remove = record.goal() == Local::GOAL_REMOVE;
  if (remove && container) {
    absl::Status removed = surroundings_.engine.RemoveContainer(name_);
    if (!removed.ok() && !absl::IsNotFound(removed)) return removed;
  }
  if (!remove) Report(container ? Status::STATE_STOPPED : Status::STATE_MISSING, container);
  {
    const absl::MutexLock lock(&mutex_);
    if (remove) UC_RETURN_IF_ERROR(surroundings_.database.Delete(kLocalReplicaPrefix + name_));
    reached_ = record.goal();
    gone_ = remove;
  }
  if (remove) surroundings_.on_status();
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> Keeper::Fail(const std::string& failure) {
  const std::string output = LastOutput();
  UC_RETURN_IF_ERROR(Edit([&](Local& record) {
    record.set_goal(std::max(Local::GOAL_STOP, record.goal()));
    record.set_failure(ValidUtf8(failure));
    record.set_output(output);
  }));
  return kNow;
}

absl::Status Keeper::Edit(const std::function<void(v1::LocalReplica&)>& edit) {
  const absl::MutexLock lock(&mutex_);
  if (gone_) return absl::OkStatus();
  Local edited = record_;
  edit(edited);
  UC_RETURN_IF_ERROR(surroundings_.database.Save(kLocalReplicaPrefix + name_, edited));
  record_ = std::move(edited);
  return absl::OkStatus();
}

void Keeper::Report(v1::ReplicaStatus::State state, const std::optional<ContainerInfo>& container) {
  {
    const absl::MutexLock lock(&mutex_);
    const std::string before = status_.SerializeAsString();
    const bool ended = container && container->started_at && !container->running;
    if (lapse_.empty() && !record_.ready_run().empty() && state != Status::STATE_RUNNING) {
      lapse_ = ended ? Ending(*container) : container ? "turned unhealthy" : "was removed";
    }
    status_.set_state(state);
    status_.set_container_id(container ? container->id : "");
    if (ended) status_.set_exit_code(container->exit_code);
    if (container && container->started_at) {
      *status_.mutable_started_at() = ToProto(*container->started_at);
    }
    if (status_.SerializeAsString() == before) return;
  }
  surroundings_.on_status();
}

std::string Keeper::LastOutput() const {
  std::string output = surroundings_.engine.LastOutput(name_, kOutputLines).value_or("");
  output.erase(0, output.size() - std::min(output.size(), kMaxOutputBytes));
  return ValidUtf8(output);
}

absl::Status Keeper::Await(const std::function<bool()>& done, const Cancellation& cancellation,
                           absl::Time deadline) {
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  const absl::MutexLock lock(&mutex_);
  const int errors = errors_;
  const auto over = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return done() || cancelled || errors_ != errors;
  };
  if (!mutex_.AwaitWithDeadline(absl::Condition(&over), deadline) || done())
    return absl::OkStatus();
  return cancelled ? absl::UnavailableError("the daemon is restarting") : last_error_;
}

absl::StatusOr<v1::OrderResult> Keeper::AwaitReady(const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(Await(
      [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        // Once it has been ready, a lapse is for Monitor to report.
        return status_.state() == Status::STATE_RUNNING || !lapse_.empty() ||
               reached_ >= Local::GOAL_STOP;
      },
      cancellation));
  const Local record = this->record();
  v1::OrderResult result;
  if (record.goal() != Local::GOAL_RUN) {
    result.set_failure(record.failure().empty() ? "was stopped" : record.failure());
    result.set_output(record.output());
  }
  return result;
}

absl::Status Keeper::AwaitGoal(const Cancellation& cancellation) {
  return Await([this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return reached_ == record_.goal(); },
               cancellation);
}

absl::StatusOr<v1::OrderResult> Keeper::Monitor(const Cancellation& cancellation) {
  absl::Time deadline;
  {
    const absl::MutexLock lock(&mutex_);
    // The period was lost with the daemon's last life, so it starts again.
    if (monitor_until_ == absl::InfinitePast()) monitor_until_ = absl::Now() + MonitorPeriod({});
    deadline = monitor_until_;
  }
  std::string lapse;
  UC_RETURN_IF_ERROR(Await([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return !lapse_.empty(); },
                           cancellation, deadline));
  {
    const absl::MutexLock lock(&mutex_);
    lapse = lapse_;
  }
  v1::OrderResult result;
  if (!lapse.empty()) {
    result.set_failure(lapse + " soon after it became ready");
    result.set_output(LastOutput());
  }
  return result;
}

}  // namespace uc
