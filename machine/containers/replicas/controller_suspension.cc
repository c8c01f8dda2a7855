// How a Keeper stops and starts its container for a user, as against a rollout.
#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/replicas/controller.h"
#include "proto/convert.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kResumePatience = absl::Seconds(30);

}  // namespace

absl::Status Controller::Suspend(const Local::Suspension& suspension) {
  return EditSuspension([&](Local& record) {
    *record.mutable_suspension() = suspension;
    // It may be using up a longer one already.
    if (record.has_kill_at() && suspension.has_grace_period()) {
      *record.mutable_kill_at() = ToProto(std::min(
          FromProto(record.kill_at()), absl::Now() + FromProto(suspension.grace_period())));
    }
  });
}

absl::Status Controller::StopNow() {
  return EditSuspension([](Local& record) {
    if (record.suspension().has_stop_at()) record.mutable_suspension()->mutable_stop_at()->Clear();
  });
}

absl::Status Controller::Resume() {
  return EditSuspension([](Local& record) {
    record.mutable_suspension()->set_restart(true);
    record.mutable_suspension()->clear_stop_at();
  });
}

absl::Status Controller::EditSuspension(const std::function<void(Local&)>& edit) {
  {
    const absl::MutexLock lock(&mutex_);
    if (record_.goal() != Local::GOAL_RUN || IsJob(record_.replica()))
      return absl::FailedPreconditionError("it is not in service; to replace it: uc deploy");
    UC_RETURN_IF_ERROR(Edit(edit));
    // Tend may be in the middle of a long health check.
    SetState(status_.state());
  }
  surroundings_.on_status();
  return absl::OkStatus();
}

absl::Status Controller::AwaitSuspension(const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(Await(
      [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        return !record_.has_suspension() || record_.goal() != Local::GOAL_RUN ||
               (IsSuspended(record_) && status_.state() == Status::STATE_STOPPED);
      },
      cancellation));
  // If the engine refuses to start it, this says why.
  return Await(
      [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        return record_.has_suspension() || !record_.unstarted();
      },
      cancellation, absl::Now() + kResumePatience);
}

Controller::Next Controller::StepSuspended(const Look& look) {
  const Local::Suspension& suspension = look.record.suspension();
  if (look.running() && suspension.has_stop_at()) {
    Report(Status::STATE_STOPPING, look);
    const absl::Duration left = FromProto(suspension.stop_at()) - absl::Now();
    return left > kNow ? left : StepToStopped(look);
  }
  if (!look.running()) tending_ = {.life = tending_.life};
  if (suspension.restart()) {
    UC_RETURN_IF_ERROR(Edit(look, [&](Local& record) {
      if (record.suspension().SerializeAsString() != suspension.SerializeAsString()) return;
      record.clear_suspension();
      if (look.running()) return;
      record.set_unstarted(true);
      record.clear_end();
    }));
    return kNow;
  }
  // One that begins its life so has a container all the same, which holds its image and volumes.
  if (!look.exists && look.record.unstarted()) {
    UC_RETURN_IF_ERROR(Create(look));
    return kNow;
  }
  Report(Status::STATE_STOPPED, look);
  return kWhenDisturbed;
}

}  // namespace uc::replicas
