// A Keeper's record and status. controller_steps.cc acts on them, and controller_commands.cc waits
// on them.
#include "machine/containers/replicas/controller.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kAfterError = absl::Seconds(2);
constexpr int kOutputLines = 20;
constexpr size_t kLastOutputBytes = 8192;

// A job keeps all: it has one run, whatever its life.
void BeginLife(const v1::Replica& replica, v1::LocalReplica& record) {
  *record.mutable_replica() = replica;
  if (IsJob(replica)) return;
  record.set_unstarted(true);
  record.clear_ready_run();
  record.clear_failure();
  record.clear_output();
  record.clear_end();
  record.clear_suspension();
  if (replica.suspended()) record.mutable_suspension()->mutable_stop_at();
}

std::string WishOf(const v1::LocalReplica& record) {
  return absl::StrCat(record.replica().life(), " ", record.goal(), " ", IsSuspended(record));
}

}  // namespace

bool IsMeantToServe(const v1::LocalReplica& record) {
  return !record.replica().ports().empty() || record.runtime_spec().has_healthcheck();
}

std::string Controller::Look::run() const {
  return absl::StrCat(absl::ToUnixNanos(container.started_at.value_or(absl::UnixEpoch())));
}

std::string Controller::Look::ending() const {
  return container.out_of_memory && container.exit_code != 0
             ? "ran out of memory"
             : absl::StrCat("exited with code ", container.exit_code);
}

Controller::Controller(const Dependencies& deps, v1::LocalReplica record)
    : surroundings_(deps),
      name_(record.replica().name()),
      project_(record.replica().project()),
      address_(record.address()),
      one_off_(IsOneOff(record.replica())),
      record_(std::move(record)) {
  status_.set_name(name_);
  status_.set_address(record_.address());
  *status_.mutable_writable_volumes() = record_.writable_volumes();
  status_.set_suspended(IsSuspended(record_));
}

uint32_t Controller::generation() const {
  const absl::MutexLock lock(&mutex_);
  return record_.replica().life();
}

v1::LocalReplica Controller::record() const {
  const absl::MutexLock lock(&mutex_);
  return record_;
}

v1::ReplicaStatus Controller::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

bool Controller::leaving() const {
  const absl::MutexLock lock(&mutex_);
  return status_.state() == Status::STATE_STOPPING ||
         (record_.goal() != Local::GOAL_RUN && !Rests());
}

bool Controller::removed() const {
  const absl::MutexLock lock(&mutex_);
  return rested_.second == Local::GOAL_REMOVE;
}

bool Controller::Rests() const {
  return rested_ == std::pair(record_.replica().life(), record_.goal());
}

absl::StatusOr<bool> Controller::SetGoal(const v1::Replica& replica, Local::Goal goal) {
  const absl::MutexLock lock(&mutex_);
  const uint32_t life = record_.replica().life();
  if (record_.goal() == Local::GOAL_REMOVE ||
      std::pair(replica.life(), goal) <= std::pair(life, record_.goal())) {
    return false;
  }
  UC_RETURN_IF_ERROR(Edit([&](Local& record) {
    if (replica.life() > life) BeginLife(replica, record);
    record.set_goal(goal);
  }));
  if (replica.life() > life) {
    first_ready_at_ = absl::InfinitePast();
    lapse_.reset();
    health_.clear();
  }
  return true;
}

bool Controller::Wake() {
  const absl::MutexLock lock(&mutex_);
  disturbed_ = true;
  return rested_.second != Local::GOAL_REMOVE && !std::exchange(tended_, true);
}

void Controller::Reconcile(const Cancellation& stopping) {
  const Cancellation::Hook wake(stopping, [this] {
    const absl::MutexLock lock(&mutex_);
    disturbed_ = true;
  });
  absl::Duration delay = kNow;
  while (!stopping.cancelled()) {
    std::string wish;
    {
      const absl::MutexLock lock(&mutex_);
      if (rested_.second == Local::GOAL_REMOVE || (delay == kWhenDisturbed && !disturbed_)) {
        tended_ = false;
        return;
      }
      mutex_.AwaitWithTimeout(absl::Condition(&disturbed_), delay);
      disturbed_ = false;
      wish = WishOf(record_);
    }
    const Next next = Step(stopping);
    delay = next.value_or(kAfterError);
    if (next.ok()) continue;
    LogIfError(name_, next.status());
    const absl::MutexLock lock(&mutex_);
    // A step towards an earlier goal must not fail the order that has set the present one.
    if (wish != WishOf(record_)) continue;
    ++errors_;
    last_error_ = next.status();
  }
}

absl::Status Controller::Edit(const Look& look, const std::function<void(Local&)>& edit) {
  const absl::MutexLock lock(&mutex_);
  const bool stale = record_.replica().life() != look.record.replica().life();
  return stale && !IsJob(record_.replica()) ? absl::OkStatus() : Edit(edit);
}

absl::Status Controller::Edit(const std::function<void(Local&)>& edit) {
  Local edited = record_;
  edit(edited);
  if (edited.SerializeAsString() == record_.SerializeAsString()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(surroundings_.database.Save(kLocalReplicaPrefix + name_, edited));
  record_ = std::move(edited);
  return absl::OkStatus();
}

void Controller::Report(Status::State state, const Look& look) {
  {
    const absl::MutexLock lock(&mutex_);
    const std::string before = status_.SerializeAsString();
    const bool was_ready =
        !record_.ready_run().empty() && !record_.has_suspension() &&
        (status_.state() == Status::STATE_RUNNING || status_.state() == Status::STATE_UNKNOWN);
    if (was_ready && state != Status::STATE_RUNNING &&
        (state != Status::STATE_COMPLETED || IsMeantToServe(record_)) &&
        (!lapse_ || lapse_->reported_to)) {
      lapse_ = {.what = look.ended()                       ? look.ending()
                        : !look.exists                     ? "was removed"
                        : state == Status::STATE_UNHEALTHY ? "turned unhealthy"
                                                           : "was stopped",
                .time = absl::Now()};
    }
    SetState(state);
    status_.set_container_id(look.container.id);
    *status_.mutable_writable_volumes() = record_.writable_volumes();
    if (look.ended()) status_.set_exit_code(look.container.exit_code);
    if (look.container.started_at)
      *status_.mutable_started_at() = ToProto(*look.container.started_at);
    if (status_.SerializeAsString() == before) return;
  }
  surroundings_.on_status();
}

void Controller::SetState(Status::State state) {
  const bool going = state == Status::STATE_RUNNING && record_.suspension().has_stop_at();
  status_.set_state(going ? Status::STATE_STOPPING : state);
  status_.set_suspended(IsSuspended(record_));
}

void Controller::Tell(const Look& look, std::string start_error) const {
  surroundings_.on_observed({.record = record(),
                             .container = look.exists ? &look.container : nullptr,
                             .start_error = std::move(start_error),
                             .released_volume = tending_.aside});
}

void Controller::NoteHealth(std::string health) {
  const absl::MutexLock lock(&mutex_);
  health_ = std::move(health);
}

std::string Controller::LastHealth() const {
  const absl::MutexLock lock(&mutex_);
  return health_.empty() ? "" : "; its last " + health_;
}

std::string Controller::LastOutput() const {
  std::string output = surroundings_.engine.LastOutput(name_, kOutputLines).value_or("");
  output.erase(0, output.size() - std::min(output.size(), kLastOutputBytes));
  return ValidUtf8(output);
}

}  // namespace uc::replicas
