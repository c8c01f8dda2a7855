// How a Keeper answers orders. Nothing here changes the container or the record.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/replicas/controller.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

// A monitor order that comes this soon after a replica became ready counts its period from then.
constexpr absl::Duration kJustReady = absl::Seconds(10);
// How long a stop with `no_wait` gives the container to end.
constexpr absl::Duration kQuickStop = absl::Seconds(1);

v1::CommandResult Recorded(const v1::LocalReplica& record) {
  v1::CommandResult result;
  result.set_failure(record.failure().empty() ? "was stopped" : record.failure());
  result.set_output(record.output());
  result.set_unknown(record.end() == v1::LocalReplica::END_UNKNOWN);
  return result;
}

}  // namespace

Controller::Result Controller::AwaitStart(const v1::MachineCommand& command,
                                          const Cancellation& cancellation) {
  // Once it has been ready, a lapse is for Monitor to report.
  const auto started = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (record_.replica().life() != command.generation()) return false;
    if (IsSuspended(record_))
      return record_.replica().suspended() && status_.state() == Status::STATE_STOPPED;
    if (command.no_wait() && !record_.failure().empty()) return !record_.unstarted();
    if (record_.goal() != Local::GOAL_RUN) return false;
    if (command.no_wait()) return !record_.unstarted() && status_.state() != Status::STATE_UNKNOWN;
    if (status_.state() == Status::STATE_COMPLETED) return record_.end() == Local::END_COMPLETED;
    return !record_.ready_run().empty() &&
           (status_.state() == Status::STATE_RUNNING || (lapse_ && record_.failure().empty()));
  };
  std::optional<v1::CommandResult> result;
  const auto decide = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (result) return true;
    if (started()) {
      result.emplace();
    } else if (record_.replica().life() != command.generation() ||
               (IsSuspended(record_) && !record_.replica().suspended())) {
      result = Recorded({});
    } else if (record_.goal() == Local::GOAL_RUN ? !record_.failure().empty() : Rests()) {
      result = Recorded(record_);
    }
    return result.has_value();
  };
  UC_RETURN_IF_ERROR(Await(decide, cancellation));
  return result.value_or(v1::CommandResult());
}

Controller::Result Controller::AwaitJob(const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(Await(
      [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        return record_.end() != Local::END_UNSPECIFIED && (Rests() || !tended_);
      },
      cancellation));
  const Local record = this->record();
  return record.end() == Local::END_COMPLETED ? v1::CommandResult() : Recorded(record);
}

absl::Status Controller::AwaitConditionOrEnd(
    const std::function<bool(const Local&, const Status&)>& done,
    const Cancellation& cancellation) {
  return Await(
      [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        return record_.end() != Local::END_UNSPECIFIED || done(record_, status_);
      },
      cancellation);
}

Controller::Result Controller::AwaitStopped(const v1::MachineCommand& command,
                                            const Cancellation& cancellation) {
  const auto over = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return Rests() || record_.replica().life() != command.generation();
  };
  const auto stopping = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return status_.state() == Status::STATE_STOPPING && record_.has_kill_at();
  };
  if (command.no_wait()) {
    UC_RETURN_IF_ERROR(Await([&] { return over() || stopping(); }, cancellation));
    const Local record = this->record();
    const absl::Time kill_at = FromProto(record.kill_at());
    UC_RETURN_IF_ERROR(
        Await(over, cancellation, kill_at - StopGracePeriod(record.runtime_spec()) + kQuickStop));
    const absl::MutexLock lock(&mutex_);
    if (const absl::Duration left = kill_at - absl::Now(); !over() && stopping() && left > kNow) {
      v1::CommandResult result;
      result.set_detail(absl::StrCat(
          "has up to ", absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))), " to finish"));
      return result;
    }
  }
  UC_RETURN_IF_ERROR(Await(over, cancellation));
  return v1::CommandResult();
}

Controller::Result Controller::Monitor(const v1::MachineCommand& command,
                                       const Cancellation& cancellation) {
  const absl::Duration period =
      command.has_duration() ? FromProto(command.duration())
                             : MonitorPeriod(surroundings_.engine.InspectContainer(name_).value_or(
                                   docker::ContainerInfo()));
  const auto lapsed = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return lapse_ &&
           lapse_->reported_to.value_or(command.store_revision()) == command.store_revision();
  };
  absl::Time from;
  bool anew = false;
  {
    const absl::MutexLock lock(&mutex_);
    if (Outlived(command)) return Recorded({});
    from = first_ready_at_;
    const absl::Time soon = from + std::max(period, kJustReady);
    // One that came long after it became ready, and before this order, is history.
    if (lapse_ && !lapse_->reported_to && lapse_->time > soon) lapse_.reset();
    anew = !lapsed() && (lapse_ || absl::Now() > soon);
  }
  if (anew) {
    const auto state = status().state();
    if (state != Status::STATE_RUNNING) {
      UC_ASSIGN_OR_RETURN(v1::CommandResult checked, Check(command, cancellation));
      if (!checked.failure().empty()) return checked;
    }
    from = absl::Now();
  }
  const auto over = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return lapsed() || Outlived(command) || status_.state() == Status::STATE_COMPLETED;
  };
  UC_RETURN_IF_ERROR(Await(over, cancellation, from + period));
  std::string what;
  {
    const absl::MutexLock lock(&mutex_);
    if (!lapse_ || !lapsed()) return Outlived(command) ? Recorded({}) : v1::CommandResult();
    lapse_->reported_to = command.store_revision();
    what = lapse_->what;
  }
  return Failure(absl::StrCat(what, " soon after it became ready", LastHealth()));
}

Controller::Result Controller::Check(const v1::MachineCommand& command,
                                     const Cancellation& cancellation) {
  const absl::Time began = absl::Now();
  while (true) {
    Look look = {.record = record(), .stopping = cancellation};
    const Local& record = look.record;
    if (record.replica().life() != command.generation() || IsSuspended(record)) return Recorded({});
    if (record.end() == Local::END_COMPLETED && !IsMeantToServe(record)) return v1::CommandResult();
    if (record.goal() != Local::GOAL_RUN) return Recorded(record);
    const absl::StatusOr<docker::ContainerInfo> found =
        surroundings_.engine.InspectContainer(name_);
    if (!absl::IsNotFound(found.status())) UC_RETURN_IF_ERROR(found.status());
    look.exists = found.ok();
    look.container = found.value_or(docker::ContainerInfo());

    std::string problem = look.ended() ? "it " + look.ending() + LastHealth() : "it is not running";
    if (look.running()) {
      const absl::Status ready =
          ProbeReadiness(surroundings_.engine, record, look.container, cancellation);
      if (ready.ok() && record.ready_run() == look.run() &&
          status().state() == Status::STATE_RUNNING)
        return v1::CommandResult();
      problem =
          ready.ok() ? "it has not stayed ready" + LastHealth() : std::string(ready.message());
    } else if (record.end() != Local::END_UNSPECIFIED) {
      return Failure("is not ready, and is not to be restarted: " + problem);
    }
    absl::Duration timeout = ReadinessTimeout(look.container);
    if (command.has_check() && command.has_duration())
      timeout = std::min(timeout, FromProto(command.duration()));
    const absl::Duration waited = absl::Now() - began;
    if (waited >= timeout && !cancellation.cancelled()) {
      return Failure(
          absl::StrCat("did not become ready in ", absl::FormatDuration(timeout), ": ", problem));
    }
    if (!cancellation.Sleep(std::clamp(waited / 5, absl::Milliseconds(20), absl::Seconds(1)))) {
      return absl::UnavailableError("the daemon is restarting");
    }
  }
}

v1::CommandResult Controller::Failure(const std::string& failure) const {
  v1::CommandResult result;
  result.set_failure(ValidUtf8(failure));
  result.set_output(LastOutput());
  return result;
}

bool Controller::Outlived(const v1::MachineCommand& command) const {
  return record_.replica().life() != command.generation() || record_.goal() != Local::GOAL_RUN;
}

absl::Status Controller::Await(const std::function<bool()>& done, const Cancellation& cancellation,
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

}  // namespace uc::replicas
