// What a Keeper does to its container. A step may be the daemon's last, so whatever a later one
// must know is in the record or the container.
#include <algorithm>
#include <csignal>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/controller.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

using Policy = v1::RestartPolicy;

constexpr absl::Duration kDefaultRestartWindow = absl::Seconds(10);
// For the other machines to unroute an unhealthy replica before it is stopped.
constexpr absl::Duration kUnrouteTime = absl::Seconds(1);
// For the engine to finish a start that a daemon asked for just before it died.
constexpr absl::Duration kStartPatience = absl::Seconds(5);

// See ReplicaStatus.restarted_at.
constexpr int kRestartsTold = 5;

bool OnFirstRun(const v1::LocalReplica& record) {
  return record.ready_run().empty() && record.failure().empty();
}

absl::Duration RestartDelay(const Policy& policy, uint32_t attempts) {
  const absl::Duration back_off = attempts == 0
                                      ? absl::ZeroDuration()
                                      : absl::Milliseconds(100) * (1 << std::min(attempts, 10U));
  return std::max(FromProto(policy.delay()), std::min(back_off, absl::Seconds(30)));
}

absl::Status RunHooks(docker::Engine& engine, const std::string& name,
                      const google::protobuf::RepeatedPtrField<v1::Hook>& hooks,
                      const Cancellation& stopping) {
  for (const v1::Hook& hook : hooks) {
    const docker::ExecConfig config = {
        .command = {hook.command().values().begin(), hook.command().values().end()},
        .environment = {hook.environment().begin(), hook.environment().end()},
        .user = hook.user(),
        .working_dir = hook.working_dir(),
        .privileged = hook.privileged(),
        .timeout = hook.has_timeout() ? FromProto(hook.timeout()) : kDefaultHookTimeout};
    const absl::StatusOr<docker::ExecResult> result = engine.Exec(name, config, stopping);
    if (absl::IsDeadlineExceeded(result.status())) {
      return absl::UnknownError("took over " + absl::FormatDuration(config.timeout));
    }
    UC_RETURN_IF_ERROR(Annotate(result.status(), "could not run"));
    if (result->exit_code != 0) return absl::UnknownError(Describe(*result));
  }
  return absl::OkStatus();
}

// Whether the engine or this daemon went away, which says nothing of the container.
bool CutShort(const absl::Status& status) {
  return IsTransient(status) || absl::IsCancelled(status);
}

}  // namespace

Controller::Next Controller::Step(const Cancellation& stopping) {
  Look look = {.record = record(), .stopping = stopping};
  const Local& record = look.record;
  if (record.replica().life() != tending_.life) tending_ = {.life = record.replica().life()};
  if (auto found = surroundings_.engine.InspectContainer(name_); found.ok()) {
    look.exists = true;
    look.container = *std::move(found);
  } else if (!absl::IsNotFound(found.status())) {
    return found.status();
  }
  Tell(look);

  if (look.running() && record.stopping_run() == look.run()) return StepToStopped(look);
  const bool over = record.end() != Local::END_UNSPECIFIED;
  if (IsJob(record.replica()) && !over) return StepJob(look);
  if (record.goal() == Local::GOAL_RUN && record.has_suspension()) return StepSuspended(look);
  if (record.goal() == Local::GOAL_RUN && !over) {
    const absl::Status available = surroundings_.builder.CheckVolumesAvailable(record);
    if (!available.ok()) return StepAside(look, available);
  }
  if (look.running()) {
    return record.goal() == Local::GOAL_RUN && !IsJob(record.replica()) ? StepToReady(look)
                                                                        : StepToStopped(look);
  }
  if (over || record.goal() != Local::GOAL_RUN) return StepToRest(look);
  return look.ended() && !record.unstarted() && !tending_.restart_at ? StepAfterEnd(look)
                                                                     : StepToStarted(look);
}

Controller::Next Controller::StepJob(const Look& look) {
  const Local& record = look.record;
  if (look.running()) {
    if (record.goal() != Local::GOAL_RUN) return StepToStopped(look);
    Report(Status::STATE_RUNNING, look);
    LogIfError(name_, RunPostStart(look));
    if (!record.has_time_limit()) return kWhenDisturbed;
    const absl::Duration limit = FromProto(record.time_limit());
    const absl::Duration left =
        look.container.started_at.value_or(absl::Now()) + limit - absl::Now();
    return left > kNow ? left : Fail(look, "did not finish in " + absl::FormatDuration(limit));
  }
  if (!record.failure().empty()) return Finish(look, Local::END_FAILED, record.failure());
  if (record.engine_instance().empty()) {
    if (record.goal() == Local::GOAL_RUN) return StepToStarted(look);
    return Finish(look, Local::END_FAILED, "was stopped before it started");
  }

  const auto unknown = [&](const std::string& why) {
    return Finish(look, Local::END_UNKNOWN, why);
  };
  if (!look.exists) return unknown("was removed before its result was known");
  if (!look.ended()) {
    if (!tending_.doubted_at) tending_.doubted_at = absl::Now();
    const absl::Duration left = *tending_.doubted_at + kStartPatience - absl::Now();
    return left > kNow ? left : unknown("was interrupted as it was being started");
  }
  if (record.stopping_run() == look.run()) return unknown("was stopped before it finished");
  // An engine that shuts down signals its containers, and some then exit 0.
  UC_ASSIGN_OR_RETURN(const std::string engine_life, surroundings_.engine.InstanceId());
  if (engine_life != record.engine_instance())
    return unknown("was interrupted by a restart of Docker or of its machine");
  const int code = look.container.exit_code;
  if (code == 0) return Finish(look, Local::END_COMPLETED);
  if (!look.container.out_of_memory && (code == 128 + SIGKILL || code == 128 + SIGTERM)) {
    return unknown(absl::StrCat("was killed, and ", look.ending()));
  }
  return Finish(look, Local::END_FAILED, look.ending());
}

Controller::Next Controller::StepAside(const Look& look, const absl::Status& reason) {
  tending_.aside = true;
  if (look.running()) return StepToStopped(look);
  if (look.record.unstarted() && OnFirstRun(look.record)) {
    Tell(look, std::string(reason.message()));
    return Fail(look, absl::StrCat("could not start: ", reason.message()));
  }
  tending_.restart_at = absl::Now();
  Report(Status::STATE_STOPPED, look);
  return absl::Milliseconds(500);
}

Controller::Next Controller::StepAfterEnd(const Look& look) {
  const Local& record = look.record;
  const Policy& policy = record.runtime_spec().restart();
  UC_ASSIGN_OR_RETURN(const std::string engine_life, surroundings_.engine.InstanceId());
  const bool interrupted = engine_life != record.engine_instance();
  const bool was_ill = record.stopping_run() == look.run();
  if (!interrupted && !was_ill) {
    if (look.container.exit_code == 0 && policy.condition() != Policy::CONDITION_ALWAYS &&
        !(OnFirstRun(record) && IsMeantToServe(record))) {
      return Finish(look, Local::END_COMPLETED);
    }
    if (OnFirstRun(record))
      return Fail(look, look.ending() + " before it became ready" + LastHealth());
    if (policy.condition() == Policy::CONDITION_NEVER) return Finish(look, Local::END_FAILED);
  }

  // The time that it takes to find a run unhealthy, and to stop it, is no credit to that run.
  absl::Duration steady = policy.has_window() ? FromProto(policy.window()) : kDefaultRestartWindow;
  if (was_ill) steady += ReadinessTimeout(look.container) + StopGracePeriod(record.runtime_spec());
  const absl::Time now = absl::Now();
  const bool lasted = now - look.container.started_at.value_or(now) >= steady &&
                      (!was_ill || record.ready_run() == look.run());
  tending_.attempts = lasted || interrupted ? 0 : tending_.attempts + 1;
  if (policy.max_attempts() != 0 && tending_.attempts > policy.max_attempts()) {
    LogWarning(name_, " ", look.ending(), "; its restart policy allows no more attempts");
    return Finish(look, Local::END_FAILED);
  }
  LogInfo(name_, " ", look.ending(), "; starting it again");
  tending_.restart_at = now + RestartDelay(policy, tending_.attempts);
  return StepToStarted(look);
}

Controller::Next Controller::StepToStarted(const Look& look) {
  // This also tells DNS which project the address belongs to, before the container can ask.
  if (look.exists) {
    Report(tending_.restart_at ? Status::STATE_RESTARTING : Status::STATE_STARTING, look);
    const absl::Duration left = tending_.restart_at.value_or(absl::InfinitePast()) - absl::Now();
    if (left > kNow) return left;
    if (surroundings_.must_wait(look.record)) return absl::Milliseconds(50);
  } else {
    Report(OnFirstRun(look.record) ? Status::STATE_STARTING : Status::STATE_MISSING, look);
  }
  const absl::Status done = look.exists ? Start(look) : Create(look);
  if (done.ok()) return kNow;
  if (CutShort(done)) return done;
  Tell(look, std::string(done.message()));
  if (!OnFirstRun(look.record)) return done;
  return Fail(look, absl::StrCat("could not start: ", done.message()));
}

absl::Status Controller::Create(const Look& look) {
  UC_ASSIGN_OR_RETURN(const auto prepared, surroundings_.builder.Prepare(look.record));
  const docker::ContainerConfig& config = prepared.config;
  const std::set<std::string>& writable = prepared.writable_volumes;
  {
    const absl::MutexLock lock(&mutex_);
    UC_RETURN_IF_ERROR(Edit([&](Local& record) {
      record.mutable_volumes()->Assign(prepared.volumes.begin(), prepared.volumes.end());
      record.mutable_writable_volumes()->Assign(writable.begin(), writable.end());
    }));
  }
  const absl::Status created = surroundings_.builder.WithoutSecrets(
      look.record.replica(), surroundings_.engine.CreateContainer(config));
  // The engine was still creating it for this daemon's last life.
  return absl::IsAlreadyExists(created) ? absl::UnavailableError(created.message()) : created;
}

absl::Status Controller::Start(const Look& look) {
  UC_RETURN_IF_ERROR(surroundings_.builder.RestoreFiles(look.record));
  UC_ASSIGN_OR_RETURN(const std::string engine_life, surroundings_.engine.InstanceId());
  {
    const absl::MutexLock lock(&mutex_);
    if (record_.goal() != Local::GOAL_RUN || record_.has_suspension()) return absl::OkStatus();
    UC_RETURN_IF_ERROR(Edit([&](Local& record) { record.set_engine_instance(engine_life); }));
  }
  // Its names and the walls around it must be in place for its first packet.
  surroundings_.on_status();
  UC_RETURN_IF_ERROR(surroundings_.builder.WithoutSecrets(
      look.record.replica(), surroundings_.engine.StartContainer(name_)));
  if (tending_.restart_at) {
    const absl::MutexLock lock(&mutex_);
    status_.set_restarts(status_.restarts() + 1);
    auto& times = *status_.mutable_restarted_at();
    if (times.size() == kRestartsTold) times.erase(times.begin());
    *times.Add() = ToProto(absl::Now());
  }
  tending_ = {.life = tending_.life, .attempts = tending_.attempts};
  return Edit(look, [](Local& record) {
    record.set_unstarted(false);
    record.clear_stopping_run();
    record.clear_kill_at();
  });
}

absl::Status Controller::RunPostStart(const Look& look) {
  const auto& hooks = look.record.runtime_spec().post_start();
  if (hooks.empty() || look.record.post_start_run() == look.run()) return absl::OkStatus();
  absl::Status ran = RunHooks(surroundings_.engine, name_, hooks, look.stopping);
  if (CutShort(ran)) return ran;
  UC_RETURN_IF_ERROR(Edit(look, [&](Local& record) { record.set_post_start_run(look.run()); }));
  return Annotate(ran, "failed in its post_start command");
}

Controller::Next Controller::StepToReady(const Look& look) {
  const Local& record = look.record;
  const docker::ContainerInfo& container = look.container;
  tending_.restart_at.reset();
  if (record.ready_run() == look.run()) return StepWhileReady(look);
  // It may have run on from an earlier life, or have been started by hand.
  UC_RETURN_IF_ERROR(Edit(look, [](Local& edited) {
    edited.set_unstarted(false);
    edited.clear_end();
  }));
  if (!tending_.probed_at) tending_.probed_at = absl::Now();
  const absl::Duration timeout = ReadinessTimeout(container);
  const absl::Duration age = absl::Now() - *tending_.probed_at;
  Report(age < timeout ? Status::STATE_STARTING : Status::STATE_UNHEALTHY, look);
  if (const absl::Status ran = RunPostStart(look); !ran.ok()) {
    if (CutShort(ran)) return ran;
    if (OnFirstRun(record)) return Fail(look, std::string(ran.message()));
    LogIfError(name_, ran);
  }

  const absl::Status ready =
      container.healthy ? absl::OkStatus()
                        : ProbeReadiness(surroundings_.engine, record, container, look.stopping);
  if (ready.ok()) {
    tending_.passed_at = absl::Now();
    UC_RETURN_IF_ERROR(Edit(look, [&](Local& edited) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      if (edited.ready_run().empty()) first_ready_at_ = absl::Now();
      edited.set_ready_run(look.run());
      health_.clear();
    }));
    Tell(look);
    Report(Status::STATE_RUNNING, look);
    return kNow;
  }
  if (CutShort(ready)) return ready;
  if (container.healthcheck) {
    // A check that died with its container has nothing to say.
    if (!surroundings_.engine.InspectContainer(name_).value_or(docker::ContainerInfo()).running)
      return kNow;
    NoteHealth(std::string(ready.message()));
  }
  if (age >= timeout && OnFirstRun(record)) {
    return Fail(look, absl::StrCat("did not become ready in ", absl::FormatDuration(timeout), ": ",
                                   ready.message()));
  }
  // Each attempt gets twice as long, so that a database can finish a slow recovery.
  if (container.healthcheck && age >= timeout * (1 << std::min(tending_.attempts, 10U)))
    return StepWhileIll(look);
  // Waiting a share of its age finds a quick container quickly, and costs a slow one little.
  return std::clamp(age / 5, absl::Milliseconds(20), absl::Seconds(2));
}

Controller::Next Controller::StepWhileReady(const Look& look) {
  const docker::ContainerInfo& container = look.container;
  if (container.unhealthy && container.last_check_at > tending_.passed_at) {
    NoteHealth("health check " + Describe(container.last_check));
    Report(Status::STATE_UNHEALTHY, look);
    return StepWhileIll(look);
  }
  tending_.ill_at.reset();
  Report(Status::STATE_RUNNING, look);
  // The engine's verdict is older than this daemon's own, and no event tells if it stands.
  return container.unhealthy ? absl::Seconds(1) : kWhenDisturbed;
}

Controller::Next Controller::StepWhileIll(const Look& look) {
  if (look.record.runtime_spec().restart().condition() == Policy::CONDITION_NEVER)
    return absl::Seconds(2);
  if (!tending_.ill_at) tending_.ill_at = absl::Now();
  const absl::Duration left = *tending_.ill_at + kUnrouteTime - absl::Now();
  if (left > kNow) return left;
  LogInfo(name_, " is unhealthy; stopping it");
  return StepToStopped(look);
}

// The grace period is kept here and not by the engine, so that it can outlast any call and this
// daemon.
Controller::Next Controller::StepToStopped(const Look& look) {
  const Local& record = look.record;
  docker::Engine& engine = surroundings_.engine;
  const bool ill = record.goal() == Local::GOAL_RUN && !record.unstarted() &&
                   !IsJob(record.replica()) && !tending_.aside && !record.has_suspension();
  Report(ill ? Status::STATE_UNHEALTHY : Status::STATE_STOPPING, look);
  const auto signal = [&](const std::string& name) {
    absl::Status sent = engine.SignalContainer(name_, name);
    return absl::IsNotFound(sent) ? absl::OkStatus() : sent;
  };
  if (record.stopping_run() == look.run()) {
    const absl::Duration left = FromProto(record.kill_at()) - absl::Now();
    if (left <= kNow) UC_RETURN_IF_ERROR(signal("SIGKILL"));
    return left <= kNow ? absl::Seconds(1) : std::min(left, absl::Seconds(5));
  }

  const absl::Status ran = RunHooks(engine, name_, record.runtime_spec().pre_stop(), look.stopping);
  if (CutShort(ran)) return ran;
  LogIfError(name_ + ": its pre_stop command", ran);
  const Local::Suspension& suspension = record.suspension();
  const absl::Duration grace = suspension.has_grace_period()
                                   ? FromProto(suspension.grace_period())
                                   : StopGracePeriod(record.runtime_spec());
  const auto note = [&] {
    const absl::MutexLock lock(&mutex_);
    return Edit([&](Local& edited) {
      edited.set_stopping_run(look.run());
      *edited.mutable_kill_at() = ToProto(absl::Now() + grace);
      if (!record.has_suspension()) return;
      edited.set_suspended_run(look.run());
      edited.set_restarted(suspension.restart());
    });
  };
  // If the daemon dies in between, a server is signalled again, and a job that exits 0 on the
  // signal is still not taken to have completed.
  if (IsJob(record.replica())) UC_RETURN_IF_ERROR(note());
  const absl::Status sent =
      signal(suspension.signal().empty() ? look.container.stop_signal : suspension.signal());
  if (CutShort(sent)) return sent;
  LogIfError(name_, sent);
  UC_RETURN_IF_ERROR(note());
  return kNow;
}

Controller::Next Controller::StepToRest(const Look& look) {
  const Local& record = look.record;
  if (record.end() == Local::END_COMPLETED &&
      (IsJob(record.replica()) || record.goal() == Local::GOAL_RUN)) {
    Report(Status::STATE_COMPLETED, look);
  } else {
    Report(look.exists ? Status::STATE_STOPPED : Status::STATE_MISSING, look);
  }
  const bool remove = record.goal() == Local::GOAL_REMOVE;
  if (remove && look.exists) {
    absl::Status removed = surroundings_.engine.RemoveContainer(name_);
    if (!removed.ok() && !absl::IsNotFound(removed)) return removed;
  }
  if (remove) {
    UC_RETURN_IF_ERROR(surroundings_.builder.RemoveReplicaFiles(name_));
    surroundings_.on_observed({.record = record, .removed = true});
  }
  {
    const absl::MutexLock lock(&mutex_);
    rested_ = {record.replica().life(), record.goal()};
  }
  if (remove) surroundings_.on_status();
  return kWhenDisturbed;
}

Controller::Next Controller::Fail(const Look& look, const std::string& failure) {
  const std::string output = LastOutput();
  UC_RETURN_IF_ERROR(Edit(look, [&](Local& record) {
    if (!record.replica().keep_trying() || IsJob(record.replica()))
      record.set_goal(std::max(Local::GOAL_STOP, record.goal()));
    record.set_failure(ValidUtf8(failure));
    record.set_output(output);
  }));
  return kNow;
}

Controller::Next Controller::Finish(const Look& look, Local::End end, const std::string& failure) {
  const std::string output = failure.empty() ? "" : LastOutput();
  UC_RETURN_IF_ERROR(Edit(look, [&](Local& record) {
    record.set_end(end);
    if (failure.empty()) return;
    record.set_failure(failure);
    record.set_output(output);
  }));
  return kNow;
}

}  // namespace uc::replicas
