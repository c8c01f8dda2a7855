#include "machine/containers/replicas/decision.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/containers/replicas/address_pool.h"
#include "machine/containers/replicas/advice.h"
#include "machine/containers/replicas/readiness.h"
#include "machine/containers/replicas/restart_policy.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kDelayAfterError = absl::Seconds(2);
// A container that has run for this long is a server, though it may listen on no port.
constexpr absl::Duration kLongestTask = absl::Minutes(10);
// How long the other machines get to unroute an unhealthy replica before it is stopped.
constexpr absl::Duration kUnrouteTime = absl::Seconds(1);
// How long the engine gets to finish a start that a daemon asked for just before it died.
constexpr absl::Duration kPendingStartTimeout = absl::Seconds(5);
// How many restarts ReplicaStatus.restarted_at lists.
constexpr int kRestartsListed = 5;

Action Wait(absl::Duration delay) { return {.delay = delay}; }
Action ObserveAgain() { return Wait(absl::ZeroDuration()); }
Action WaitForChange() { return Wait(absl::InfiniteDuration()); }

Action WithInfo(std::string info, Action action) {
  action.info = std::move(info);
  return action;
}

Action WithWarning(absl::Status warning, Action action) {
  action.warning = std::move(warning);
  return action;
}

// Whether the engine or this daemon went away, which says nothing about the container.
bool WasCutShort(const absl::Status& status) {
  return IsTransient(status) || absl::IsCancelled(status);
}

// One decision. The class only spares its functions from passing the same three arguments around.
class Decision {
 public:
  Decision(ReplicaState& state, const Observation& observed, absl::Time now)
      : state_(state), record_(state.record), run_(state.run), observed_(observed), now_(now) {}

  Action First() {
    if (observed_.intent != state_.intent()) return ObserveAgain();
    if (observed_.running() && record_.stopping_run() == run_id()) return Stop();
    const bool ended = record_.end() != Record::END_UNSPECIFIED;
    if (is_job() && !ended) return RunJob();
    if (should_run() && record_.has_suspension()) return HoldSuspended();
    if (should_run() && !ended && !observed_.volumes.ok()) return ReleaseVolume();
    if (observed_.running() && should_run() && !is_job() && lost_owner())
      return WithInfo("has lost the container that it joined; stopping it", Stop());
    if (observed_.running()) return should_run() && !is_job() ? AwaitReadiness() : Stop();
    if (ended || !should_run()) return Settle();
    return observed_.exited() && !record_.unstarted() && !run_.restart_at ? HandleExit() : Start();
  }

  Action After(const Action& done, const ActionResult& result) {
    const absl::Status& status = result.status;
    switch (done.kind) {
      case Kind::kWait:
        return done;
      case Kind::kPrepareCreate:
        return status.ok() ? AfterPrepareCreate(result) : AfterStartError(status);
      case Kind::kCreate:
        // The engine was still creating the container for the daemon before this one.
        if (absl::IsAlreadyExists(status))
          return RetryAfter(absl::UnavailableError(status.message()));
        return status.ok() ? ObserveAgain() : AfterStartError(status);
      case Kind::kDiscard:
        return status.ok() ? ObserveAgain() : RetryAfter(status);
      case Kind::kPrepareStart:
        return status.ok() ? AfterPrepareStart(result) : AfterStartError(status);
      case Kind::kStart:
        return status.ok() ? AfterStart() : AfterStartError(status);
      case Kind::kAnnounceStartError:
        state_.advice.clear();
        if (!on_first_run()) return RetryAfter(done.error);
        return Fail(absl::StrCat("could not start: ", done.error.message()));
      case Kind::kRunPostStart:
        return AfterPostStart(status);
      case Kind::kProbe:
        return status.ok() ? AfterPassedProbe(result.ports) : AfterFailedProbe(result);
      case Kind::kAnnounceReady:
        Publish(Status::STATE_RUNNING);
        return ObserveAgain();
      case Kind::kRunPreStop:
        if (WasCutShort(status)) return RetryAfter(status);
        return WithWarning(Annotate(status, "its pre_stop command"), Signal());
      case Kind::kSignal:
        if (WasCutShort(status)) return RetryAfter(status);
        BeginGracePeriod();
        return WithWarning(status, ObserveAgain());
      case Kind::kKill:
        return status.ok() ? Wait(absl::Seconds(1)) : RetryAfter(status);
      case Kind::kRemove:
        if (!status.ok()) return RetryAfter(status);
        state_.settled_at = observed_.intent;
        return WaitForChange();
      case Kind::kReadOutput:
        return RecordFailure(done, result.text);
    }
    return ObserveAgain();
  }

 private:
  using Kind = Action::Kind;
  using Policy = v1::RestartPolicy;
  using Record = v1::LocalReplica;
  using Status = v1::ReplicaStatus;

  bool is_job() const { return IsJob(record_.replica()); }
  bool should_run() const { return record_.goal() == Record::GOAL_RUN; }
  bool on_first_run() const { return IsOnFirstRun(record_); }
  // Whether the replica is of a new service, and has yet to become ready.
  bool is_patient() const { return record_.replica().patient() && on_first_run(); }
  // Whether a new generation has begun during this round. The round's results then do not belong in
  // the record, except for a job, which has one run in all its generations.
  bool superseded() const {
    return observed_.intent.generation != state_.generation() && !is_job();
  }
  const docker::ContainerInfo& container() const { return *observed_.container; }
  std::string run_id() const { return RunId(container()); }
  // Whether a namespace that the latest run joined has ended with its owner's run.
  bool lost_owner() const { return JoinedRuns(observed_.owners) != record_.joined_runs(); }
  const Policy& policy() const { return record_.runtime_spec().restart(); }

  // Starting.

  Action Start() {
    const Owners& owners = observed_.owners;
    const Owner* absent = observed_.container ? nullptr : OwnerWithoutContainer(owners);
    if (absent == nullptr) absent = OwnerNotRunning(owners);
    if (absent != nullptr) return AwaitOwner(*absent);
    state_.owner_awaited_since.reset();
    if (observed_.container &&
        (observed_.lost_address || JoinedContainers(owners) != record_.joined_containers()))
      return {Kind::kDiscard};
    if (!observed_.container) {
      Publish(on_first_run() ? Status::STATE_STARTING : Status::STATE_MISSING);
      return {Kind::kPrepareCreate};
    }
    // The status also tells DNS which project the address belongs to, before the container can ask.
    Publish(run_.restart_at ? Status::STATE_RESTARTING : Status::STATE_STARTING);
    if (run_.restart_at > now_) return Wait(*run_.restart_at - now_);
    return observed_.blocked ? Wait(absl::Milliseconds(50)) : Action{Kind::kPrepareStart};
  }

  Action AwaitOwner(const Owner& owner) {
    const absl::Time since = state_.owner_awaited_since.value_or(now_);
    state_.owner_awaited_since = since;
    if (on_first_run() && (!owner.expected || now_ - since >= kOwnerTimeout))
      return Fail("could not start: " + DescribeAbsence(owner.join));
    // The start of the owner's container ends either wait.
    if (!owner.expected) {
      Publish(Status::STATE_STOPPED);
      return WaitForChange();
    }
    Publish(on_first_run() ? Status::STATE_STARTING : Status::STATE_RESTARTING);
    return Wait(absl::Milliseconds(500));
  }

  Action AfterPrepareCreate(const ActionResult& prepared) {
    record_.set_joined_containers(JoinedContainers(observed_.owners));
    record_.mutable_volumes()->Assign(prepared.volumes.begin(), prepared.volumes.end());
    record_.mutable_writable_volumes()->Assign(prepared.writable_volumes.begin(),
                                               prepared.writable_volumes.end());
    return {Kind::kCreate};
  }

  // A move takes its volume and then waits for the statuses, and a start publishes its status and
  // then checks the volumes. So at least one of the two sees the other.
  Action AfterPrepareStart(const ActionResult& prepared) {
    if (!should_run() || record_.has_suspension() || (prepared.volume_taken && !is_job()))
      return ObserveAgain();
    record_.set_engine_instance(prepared.text);
    record_.set_joined_runs(JoinedRuns(observed_.owners));
    return {Kind::kStart};
  }

  Action AfterStart() {
    if (run_.restart_at) {
      state_.status.set_restarts(state_.status.restarts() + 1);
      auto& times = *state_.status.mutable_restarted_at();
      if (times.size() == kRestartsListed) times.erase(times.begin());
      *times.Add() = ToProto(now_);
    }
    run_ = {.attempts = run_.attempts};
    if (superseded()) return ObserveAgain();
    record_.set_unstarted(false);
    record_.clear_stopping_run();
    record_.clear_kill_at();
    return ObserveAgain();
  }

  Action AfterStartError(const absl::Status& error) {
    if (WasCutShort(error) || IsAddressShortage(error) || observed_.intent.suspended)
      return RetryAfter(error);
    // The engine refuses a joiner whose owner has just exited. So an error counts only if it comes
    // twice in one run of the owner.
    const std::string owners = JoinedRuns(observed_.owners);
    if (!is_job() && std::exchange(run_.refused_with_owners, owners) != owners)
      return ObserveAgain();
    return {.kind = Kind::kAnnounceStartError, .error = error};
  }

  bool NeedsPostStart() const {
    return !record_.runtime_spec().post_start().empty() && record_.post_start_run() != run_id();
  }

  Action AfterPostStart(const absl::Status& status) {
    const absl::Status failure = Annotate(status, "failed in its post_start command");
    if (!WasCutShort(status) && !superseded()) record_.set_post_start_run(run_id());
    if (is_job()) return WithWarning(failure, EnforceTimeLimit());
    if (WasCutShort(status)) return RetryAfter(status);
    if (!status.ok() && on_first_run()) return Fail(std::string(failure.message()));
    return WithWarning(failure, Probe());
  }

  // Readiness and health.

  Action AwaitReadiness() {
    run_.restart_at.reset();
    if (record_.ready_run() == run_id()) return WatchHealth();
    // The container may have run on from an earlier generation, or have been started by hand.
    record_.set_unstarted(false);
    record_.clear_end();
    if (!run_.first_probed_at) run_.first_probed_at = observed_.time;
    Publish(is_patient() || TimeUnready() < ReadinessTimeout(container())
                ? Status::STATE_STARTING
                : Status::STATE_UNHEALTHY);
    return NeedsPostStart() ? Action{Kind::kRunPostStart} : Probe();
  }

  absl::Duration TimeUnready() const {
    return observed_.time - run_.first_probed_at.value_or(observed_.time);
  }

  Action Probe() { return container().healthy ? BecomeReady() : Action{Kind::kProbe}; }

  Action AfterPassedProbe(const PortFindings& ports) {
    if (container().healthcheck || superseded()) return BecomeReady();
    if (const uint16_t port = AwaitedPort(record_, ports, TimeUnready()); port != 0) {
      state_.awaited = absl::StrCat("its port ", port, " to open");
      return ProbeLater();
    }
    state_.MarkOpen(ports.opened);
    return BecomeReady();
  }

  Action BecomeReady() {
    run_.probe_passed_at = now_;
    if (superseded()) return ObserveAgain();
    if (record_.ready_run().empty()) state_.first_ready_at = now_;
    record_.set_ready_run(run_id());
    state_.health.clear();
    state_.obstacle.clear();
    if (!state_.lapse) state_.advice.clear();
    if (container().healthcheck && record_.replica().may_complete()) state_.SetServes(true);
    return {Kind::kAnnounceReady};
  }

  Action AfterFailedProbe(const ActionResult& probe) {
    if (WasCutShort(probe.status)) return RetryAfter(probe.status);
    // A check that died with its container has nothing to say.
    if (probe.container_ended || superseded()) return ObserveAgain();
    const bool has_check = container().healthcheck.has_value();
    if (has_check) state_.health = std::string(probe.status.message());
    if (probe.ports.listens) state_.status.set_awaits_calls(true);
    const absl::Duration timeout = ReadinessTimeout(container());
    NoteObstacle(std::string(probe.status.message()), probe.ports.closed);
    if (is_patient() && !CheckCannotRun(probe.status)) return ProbeLater();
    if (TimeUnready() >= timeout && on_first_run()) {
      return Fail(absl::StrCat("did not become ready in ", absl::FormatDuration(timeout), ": ",
                               probe.status.message()));
    }
    // Each attempt gets twice as long, so that a database can finish a slow recovery.
    if (has_check && TimeUnready() >= timeout * (1 << std::min(run_.attempts, 10U)))
      return RestartUnhealthy();
    return ProbeLater();
  }

  // Remembers why the container is not ready: for its health check, or else for `closed_port`.
  void NoteObstacle(std::string obstacle, uint16_t closed_port = 0) {
    state_.obstacle = std::move(obstacle);
    const bool checked = container().healthcheck.has_value();
    state_.awaited =
        checked ? "its health check to pass" : absl::StrCat("its port ", closed_port, " to open");
    state_.advice =
        checked ? AdviseOnHealthCheck(record_, container()) : AdviseOnPort(record_, closed_port);
  }

  // Waiting a share of the time so far finds a quick container quickly, and costs a slow one
  // little.
  Action ProbeLater() const {
    return Wait(std::clamp(TimeUnready() / 5, absl::Milliseconds(20), absl::Seconds(2)));
  }

  Action WatchHealth() {
    if (container().unhealthy && container().last_check_at > run_.probe_passed_at) {
      state_.health = "health check " + Describe(container().last_check);
      NoteObstacle(state_.health);
      Publish(Status::STATE_UNHEALTHY);
      return RestartUnhealthy();
    }
    run_.unhealthy_since.reset();
    Publish(Status::STATE_RUNNING);
    // An unhealthy verdict here is older than the probe that passed, and the engine sends no event
    // if its next check fails too.
    if (container().unhealthy) return Wait(absl::Seconds(1));
    if (!record_.replica().may_complete() || record_.serves()) return WaitForChange();
    const absl::Time server_at = container().started_at.value_or(now_) + kLongestTask;
    if (server_at > now_) return Wait(server_at - now_);
    state_.SetServes(true);
    return WaitForChange();
  }

  Action RestartUnhealthy() {
    if (policy().condition() == Policy::CONDITION_NEVER) return Wait(absl::Seconds(2));
    if (!run_.unhealthy_since) run_.unhealthy_since = now_;
    const absl::Time unrouted_at = *run_.unhealthy_since + kUnrouteTime;
    if (unrouted_at > now_) return Wait(unrouted_at - now_);
    return WithInfo("is unhealthy; stopping it", Stop());
  }

  // Applies the restart policy to a server whose container has exited.
  Action HandleExit() {
    const std::string exit = DescribeExit(container());
    const bool interrupted = observed_.engine_instance != record_.engine_instance() || lost_owner();
    const bool was_unhealthy = record_.stopping_run() == run_id();
    if (!interrupted && !was_unhealthy) {
      state_.last_exit = exit;
      state_.advice = state_.exit_advice = AdviseOnExit(record_, container());
      if (HasCompleted(state_, container(), now_)) return Finish(Record::END_COMPLETED);
      const bool restarts = RestartsAfter(policy(), container().exit_code);
      if (on_first_run() && !(is_patient() && restarts))
        return Fail(exit + " before it became ready" + state_.HealthSuffix());
      if (!restarts) return Finish(Record::END_FAILED);
    }

    run_.attempts = interrupted || HasLasted(record_, container(), now_) ? 0 : run_.attempts + 1;
    if (policy().max_attempts() != 0 && run_.attempts > policy().max_attempts()) {
      return WithWarning(absl::UnknownError(exit + "; its restart policy allows no more attempts"),
                         Finish(Record::END_FAILED));
    }
    run_.restart_at = now_ + RestartDelay(state_, now_);
    return WithInfo(exit + "; starting it again", Start());
  }

  // Jobs.

  // Starts a job at most once. The engine instance is recorded before the start, so a job that has
  // one may have run.
  Action RunJob() {
    if (observed_.running()) {
      if (!should_run()) return Stop();
      Publish(Status::STATE_RUNNING);
      return NeedsPostStart() ? Action{Kind::kRunPostStart} : EnforceTimeLimit();
    }
    if (!record_.failure().empty()) return Finish(Record::END_FAILED, record_.failure());
    if (record_.engine_instance().empty())
      return should_run() ? Start() : Finish(Record::END_FAILED, "was stopped before it started");

    const auto unknown = [&](const std::string& why) { return Finish(Record::END_UNKNOWN, why); };
    if (!observed_.container) return unknown("was removed before its result was known");
    if (!observed_.exited()) {
      if (!run_.start_in_doubt_since) run_.start_in_doubt_since = now_;
      const absl::Time limit = *run_.start_in_doubt_since + kPendingStartTimeout;
      return limit > now_ ? Wait(limit - now_) : unknown("was interrupted as it was being started");
    }
    if (record_.stopping_run() == run_id()) return unknown("was stopped before it finished");
    // An engine that shuts down signals its containers, and some then exit 0.
    if (observed_.engine_instance != record_.engine_instance())
      return unknown("was interrupted by a restart of Docker or of its machine");
    const int code = container().exit_code;
    if (code == 0) return Finish(Record::END_COMPLETED);
    if (!container().out_of_memory && (code == 128 + SIGKILL || code == 128 + SIGTERM))
      return unknown("was killed, and " + DescribeExit(container()));
    return Finish(Record::END_FAILED, DescribeExit(container()));
  }

  Action EnforceTimeLimit() const {
    if (!record_.has_time_limit()) return WaitForChange();
    const absl::Duration limit = FromProto(record_.time_limit());
    const absl::Time deadline = container().started_at.value_or(now_) + limit;
    return deadline > now_ ? Wait(deadline - now_)
                           : Fail("did not finish in " + absl::FormatDuration(limit));
  }

  // Stopping.

  Action HoldSuspended() {
    const Record::Suspension& suspension = record_.suspension();
    if (observed_.running() && suspension.has_stop_at()) {
      Publish(Status::STATE_STOPPING);
      const absl::Time stop_at = FromProto(suspension.stop_at());
      return stop_at > now_ ? Wait(stop_at - now_) : Stop();
    }
    if (!observed_.running()) run_ = {};
    if (suspension.restart()) {
      record_.clear_suspension();
      if (observed_.running()) return ObserveAgain();
      record_.set_unstarted(true);
      record_.clear_end();
      return ObserveAgain();
    }
    // A replica that begins suspended still gets a container, which holds its image and volumes.
    if (!observed_.container && record_.unstarted() &&
        OwnerWithoutContainer(observed_.owners) == nullptr)
      return {Kind::kPrepareCreate};
    Publish(Status::STATE_STOPPED);
    return WaitForChange();
  }

  Action ReleaseVolume() {
    run_.released_volume = true;
    if (observed_.running()) return Stop();
    if (record_.unstarted() && on_first_run())
      return {.kind = Kind::kAnnounceStartError, .error = observed_.volumes};
    run_.restart_at = now_;
    Publish(Status::STATE_STOPPED);
    return Wait(absl::Milliseconds(500));
  }

  // The grace period is kept in the record and not by the engine, so that it can outlast any call
  // and this daemon.
  Action Stop() {
    const bool unhealthy = should_run() && !record_.unstarted() && !is_job() &&
                           !run_.released_volume && !record_.has_suspension() && !lost_owner();
    Publish(unhealthy ? Status::STATE_UNHEALTHY : Status::STATE_STOPPING);
    if (record_.stopping_run() != run_id())
      return record_.runtime_spec().pre_stop().empty() ? Signal() : Action{Kind::kRunPreStop};
    const absl::Time kill_at = FromProto(record_.kill_at());
    return kill_at > now_ ? Wait(std::min(kill_at - now_, absl::Seconds(5))) : Action{Kind::kKill};
  }

  // A server's stop is recorded after the signal, and a job's also before it. If the daemon dies in
  // between, the server is signalled again, and a job that exits 0 on the signal has not completed.
  Action Signal() {
    if (is_job()) BeginGracePeriod();
    const std::string& chosen = record_.suspension().signal();
    return {.kind = Kind::kSignal, .text = chosen.empty() ? container().stop_signal : chosen};
  }

  void BeginGracePeriod() {
    const Record::Suspension& suspension = record_.suspension();
    const absl::Duration grace = suspension.has_grace_period()
                                     ? FromProto(suspension.grace_period())
                                     : StopGracePeriod(record_.runtime_spec());
    record_.set_stopping_run(run_id());
    *record_.mutable_kill_at() = ToProto(now_ + grace);
    if (!record_.has_suspension()) return;
    record_.set_suspended_run(run_id());
    record_.set_restarted(suspension.restart());
  }

  // Deals with a container that does not run and is not to run again.
  Action Settle() {
    if (record_.end() == Record::END_COMPLETED && (is_job() || should_run())) {
      Publish(Status::STATE_COMPLETED);
    } else {
      Publish(observed_.container ? Status::STATE_STOPPED : Status::STATE_MISSING);
    }
    if (record_.goal() == Record::GOAL_REMOVE) return {Kind::kRemove};
    state_.settled_at = observed_.intent;
    return WaitForChange();
  }

  // Outcomes.

  // Records why the first run failed, and retires the replica unless it is to keep trying.
  static Action Fail(const std::string& failure) {
    return {.kind = Kind::kReadOutput, .text = failure};
  }

  // Records that the container is not to be started again.
  Action Finish(Record::End end, const std::string& failure = "") {
    if (!failure.empty()) return {.kind = Kind::kReadOutput, .text = failure, .end = end};
    record_.set_end(end);
    if (end == Record::END_COMPLETED) state_.SetServes(false);
    return ObserveAgain();
  }

  Action RecordFailure(const Action& failure, const std::string& output) {
    if (superseded()) return ObserveAgain();
    if (failure.end != Record::END_UNSPECIFIED) {
      record_.set_end(failure.end);
    } else if (!record_.replica().keep_trying() || is_job()) {
      record_.set_goal(std::max(Record::GOAL_STOP, record_.goal()));
    }
    record_.set_failure(ValidUtf8(failure.text));
    record_.set_output(output);
    return ObserveAgain();
  }

  // Updates the status that other machines see, and remembers a loss of readiness.
  void Publish(Status::State next) {
    Status& status = state_.status;
    const bool was_ready = !record_.ready_run().empty() && !record_.has_suspension() &&
                           (state_.ready || status.state() == Status::STATE_UNKNOWN);
    const bool is_well = next == Status::STATE_RUNNING ||
                         (next == Status::STATE_COMPLETED && !IsMeantToServe(record_));
    if (was_ready && !is_well && (!state_.lapse || state_.lapse->reported_to))
      state_.lapse = {.what = DescribeLapse(next), .time = now_};

    state_.SetStatus(next);
    state_.pid = observed_.running() ? container().pid : 0;
    state_.has_health_check = observed_.container && container().healthcheck;
    if (observed_.container) {
      state_.readiness_timeout = ReadinessTimeout(container());
      state_.monitor_period = MonitorPeriod(container());
    }
    status.set_container_id(observed_.container ? container().id : "");
    *status.mutable_writable_volumes() = record_.writable_volumes();
    if (observed_.exited()) status.set_exit_code(container().exit_code);
    if (observed_.container && container().started_at)
      *status.mutable_started_at() = ToProto(*container().started_at);
  }

  std::string DescribeLapse(Status::State next) const {
    if (!observed_.container) return "was removed";
    if (observed_.exited()) return DescribeExit(container());
    return next == Status::STATE_UNHEALTHY ? "turned unhealthy" : "was stopped";
  }

  ReplicaState& state_;
  Record& record_;
  ReplicaState::Run& run_;
  const Observation& observed_;
  const absl::Time now_;
};

}  // namespace

Action RetryAfter(absl::Status error) {
  return {.delay = kDelayAfterError, .error = std::move(error)};
}

Action Decide(ReplicaState& state, const Observation& observed, absl::Time now) {
  return Decision(state, observed, now).First();
}

Action Continue(ReplicaState& state, const Observation& observed, const Action& done,
                const ActionResult& result, absl::Time now) {
  return Decision(state, observed, now).After(done, result);
}

}  // namespace uc::replicas
