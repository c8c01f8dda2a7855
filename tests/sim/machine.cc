#include "tests/sim/machine.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/containers/replicas/patient_verdict.h"
#include "machine/containers/replicas/readiness.h"
#include "proto/convert.h"
#include "resolver/traits.h"

namespace uc::sim {
namespace {

using Kind = replicas::Action::Kind;
using Record = v1::LocalReplica;

constexpr int kKilled = 137;
constexpr int kTerminated = 143;

v1::CommandResult Failure(const std::string& failure) {
  v1::CommandResult result;
  result.set_failure(failure);
  return result;
}

}  // namespace

void Machine::Execute(const v1::MachineCommand& command, const Done& done) {
  if (command.fence().lock_revision() < state_.fence && world_.bug != Bug::kMissingFence)
    return done(absl::AbortedError("another machine has taken over"));
  state_.fence = std::max(state_.fence, command.fence().lock_revision());
  if (!command.has_confirm_routes() || world_.bug != Bug::kEarlyConfirmation) Sync();

  const std::string name = command.start() + command.check() + command.monitor() +
                           command.run_job() + command.stop() + command.remove();
  if (!command.confirm_routes().drain().empty()) return Drain(command, done);
  if (command.has_start() || command.has_run_job()) AddContainer(name, command);
  Container* container = Find(name);
  if (container == nullptr) {
    const bool needed = !name.empty() && !command.has_stop() && !command.has_remove();
    return done(needed ? Failure("has no container") : v1::CommandResult());
  }
  waiters_.push_back({name, JudgeOf(command, *container), done});
  Wake(*container);
  AnswerWaiters();
}

void Machine::Drain(const v1::MachineCommand& command, const Done& done) {
  v1::CommandResult result;
  result.set_still_open(world_.OneIn(4));
  if (!result.still_open()) return done(result);
  world_.After(FromProto(command.duration()), [done, result] { done(result); });
}

Container* Machine::Find(const std::string& name) {
  const auto found = state_.containers.find(name);
  return found == state_.containers.end() ? nullptr : &found->second;
}

void Machine::AddContainer(const std::string& name, const v1::MachineCommand& command) {
  const v1::Replica& replica = world_.view().replicas.Get(name);
  if (Find(name) != nullptr || !replicas::IsWanted(replica, id(), command)) return;
  const v1::ContainerSpec& spec =
      world_.view()
          .specs.Get(store::keys::SpecId(kProject, replica.revision(), replica.service()))
          .container();
  Record record = replicas::RecordFor(replica, command);
  *record.mutable_runtime_spec()->mutable_stop_grace_period() = ToProto(StopGracePeriod(spec));
  // A schedule must come to rest even if a broken replica is to keep trying.
  record.mutable_runtime_spec()->mutable_restart()->set_max_attempts(3);
  Container& container = state_.containers.emplace(name, record).first->second;
  if (const auto volumes = NamedVolumes(spec); !volumes.empty()) container.volume = volumes.front();
}

Machine::Judge Machine::JudgeOf(const v1::MachineCommand& command, Container& container) {
  if (command.patient() && (command.has_start() || command.has_check() || command.has_monitor())) {
    container.state.awaited_at = world_.now();
    return [this, command, began = world_.now()](Container& one) {
      return replicas::PatientVerdict(one.state, command, began, world_.now());
    };
  }
  if (command.has_check()) return CheckJudge(command);
  if (command.has_monitor()) return MonitorJudge(command, container);
  return [this, command](Container& one) {
    return command.has_start()     ? replicas::StartVerdict(one.state, command)
           : command.has_run_job() ? replicas::JobVerdict(one.state)
                                   : replicas::StopVerdict(one.state, command, world_.now());
  };
}

Machine::Judge Machine::CheckJudge(const v1::MachineCommand& command) {
  return [this, command, began = world_.now()](Container& one) {
    return replicas::CheckVerdict(one.state, command, {one.engine, Probe(one), began},
                                  world_.now());
  };
}

Machine::Judge Machine::MonitorJudge(const v1::MachineCommand& command, Container& container) {
  const absl::Duration period =
      replicas::MonitorPeriod(container.engine.value_or(docker::ContainerInfo()));
  const replicas::MonitorStart start =
      replicas::BeginMonitor(container.state, command, period, world_.now());
  const Judge check = start == replicas::MonitorStart::kAfterCheck ? CheckJudge(command) : Judge();
  std::optional<absl::Time> from;
  if (start == replicas::MonitorStart::kAtReadiness) from = container.state.first_ready_at;
  return [=, this](Container& one) mutable {
    if (!from && check) {
      replicas::Verdict checked = check(one);
      if (!checked.result || !checked.result->failure().empty()) return checked;
    }
    if (!from) from = world_.now();
    replicas::Verdict verdict =
        replicas::MonitorVerdict(one.state, command, *from + period, world_.now());
    if (verdict.result) replicas::EndMonitor(one.state, command);
    return verdict;
  };
}

void Machine::AnswerWaiters() {
  waiters_.remove_if([&](Waiter& waiter) {
    Container& container = *Find(waiter.replica);
    const replicas::Verdict verdict = waiter.judge(container);
    if (verdict.result) {
      waiter.done(*verdict.result);
    } else if (verdict.recheck_at != absl::InfiniteFuture() &&
               (waiter.recheck_at <= world_.now() || verdict.recheck_at < waiter.recheck_at)) {
      waiter.recheck_at = verdict.recheck_at;
      world_.After(verdict.recheck_at - world_.now(), [this] { AnswerWaiters(); });
    }
    return verdict.result.has_value();
  });
}

v1::MachineReply Machine::Report() const {
  v1::MachineReply reply;
  reply.set_machine_id(id());
  if (!connected()) {
    reply.mutable_status()->set_message("no answer");
    return reply;
  }
  v1::InspectReplicasResponse& report = *reply.mutable_payload()->mutable_inspect_replicas();
  for (const auto& [name, container] : state_.containers)
    *report.add_replicas() = container.state.status;
  for (const auto& [volume, image] : state_.volumes) report.add_volumes(volume);
  return reply;
}

void Machine::Sync() {
  if (!connected()) return;
  const store::ClusterView& view = world_.view();
  state_.routes.clear();
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED) state_.routes.insert(name);
  }
  for (auto& [name, container] : state_.containers) {
    const v1::Replica& stored = view.replicas.Get(name);
    const Record::Goal goal = replicas::GoalOf(stored, id());
    const v1::Replica& replica = goal == Record::GOAL_REMOVE ? container.replica() : stored;
    if (!container.state.IsNewGoal(replica, goal)) continue;
    container.state.SetGoal(replica, goal);
    Wake(container);
  }
}

void Machine::Kill(bool containers_too, const std::function<void()>& on_lease_end) {
  up_ = false;
  ++incarnation_;
  if (containers_too) ++state_.engine_instance;
  for (auto& [name, container] : state_.containers) {
    container.state = replicas::ReplicaState(container.state.record);
    container.in_round = false;
    if (!containers_too || !container.running()) continue;
    container.engine->running = false;
    container.engine->exit_code = kKilled;
  }
  Disconnect(on_lease_end);
}

void Machine::CutOff(const std::function<void()>& on_lease_end) {
  cut_off_ = true;
  Disconnect(on_lease_end);
}

void Machine::Disconnect(const std::function<void()>& on_lease_end) {
  for (const Waiter& waiter : std::exchange(waiters_, {}))
    waiter.done(absl::UnavailableError("no answer"));
  world_.After(absl::Seconds(5) + world_.Within(absl::Seconds(3)),
               [this, on_lease_end, failure = ++failures_] {
                 if (connected() || failure != failures_) return;
                 lost_lease_ = true;
                 world_.Delete(store::keys::kLive + id());
                 on_lease_end();
               });
}

bool Machine::Return(const std::function<void()>& on_lease_end) {
  if (connected()) return false;
  // A new daemon gives up the lease of the last one.
  if (!up_) on_lease_end();
  up_ = true;
  cut_off_ = false;
  if (!world_.view().IsLive(id())) {
    Sync();
    world_.Put(store::keys::kLive + id(), v1::LeaseHolder());
  }
  for (auto& [name, container] : state_.containers) Wake(container);
  return true;
}

void Machine::Wake(Container& container) {
  container.woken = true;
  if (!up_ || std::exchange(container.in_round, true)) return;
  InDaemonAfter({}, container, [this](Container& one) {
    one.woken = false;
    const replicas::Observation observed = {.intent = one.state.intent(),
                                            .time = world_.now(),
                                            .container = one.engine,
                                            .engine_instance = absl::StrCat(state_.engine_instance),
                                            .blocked = IsBlocked(one),
                                            .owners = OwnersOf(one)};
    Follow(one, observed, replicas::Decide(one.state, observed, world_.now()));
  });
}

// The actions that take time in a daemon take time here, so that the daemon can die, or get a new
// goal, between the record and the action.
void Machine::Follow(Container& container, const replicas::Observation& observed,
                     replicas::Action action) {
  if (action.kind == Kind::kWait) return EndRound(container, action.delay);
  const auto go_on = [this, observed, action](Container& one) {
    const replicas::ActionResult result = Perform(one, action);
    Follow(one, observed, replicas::Continue(one.state, observed, action, result, world_.now()));
  };
  if (action.kind == Kind::kProbe) {
    const absl::Duration left = container.ready_at - world_.now();
    return InDaemonAfter(std::min(left, absl::Seconds(1)), container, go_on);
  }
  if (action.kind == Kind::kStart || action.kind == Kind::kSignal)
    return InDaemonAfter(world_.Within(absl::Milliseconds(50)), container, go_on);
  go_on(container);
}

void Machine::EndRound(Container& container, absl::Duration delay) {
  container.in_round = false;
  const int round = ++container.rounds;
  AnswerWaiters();
  if (container.state.removed()) {
    state_.containers.erase(std::string(container.replica().name()));
  } else if (container.woken || delay == absl::ZeroDuration()) {
    Wake(container);
  } else if (delay != absl::InfiniteDuration()) {
    InDaemonAfter(delay, container, [this, round](Container& one) {
      if (one.rounds == round) Wake(one);
    });
  }
}

// A real machine does not take on a new joiner before it knows the owner, so here an owner that is
// unknown is expected.
replicas::Owners Machine::OwnersOf(const Container& joiner) const {
  replicas::Owners owners;
  for (const v1::Join& join : joiner.replica().joins()) {
    const auto found = state_.containers.find(join.replica());
    if (found == state_.containers.end()) {
      owners.push_back(
          {.join = join, .expected = !joiner.engine && joiner.state.record.failure().empty()});
    } else {
      const Container& owner = found->second;
      owners.push_back({join, owner.engine, replicas::IsExpectedToRun(owner.state.record)});
    }
  }
  return owners;
}

void Machine::WakeJoiners(const Container& owner) {
  for (auto& [name, container] : state_.containers) {
    if (std::ranges::count(container.replica().joins(), owner.replica().name(),
                           &v1::Join::replica) > 0)
      Wake(container);
  }
}

// A real machine never lets a container start on the volume of one that is on its way out. Here a
// machine holds it back only after an absence, when it learns of both at once, so that the plans
// must see to all other cases.
bool Machine::IsBlocked(const Container& container) const {
  return lost_lease_ && !container.volume.empty() &&
         std::ranges::any_of(state_.containers, [&](const auto& entry) {
           const Container& other = entry.second;
           return &other != &container && other.volume == container.volume && other.state.leaving();
         });
}

void Machine::InDaemonAfter(absl::Duration delay, const Container& container,
                            const std::function<void(Container&)>& work) {
  world_.After(delay, [this, work, name = container.replica().name(), incarnation = incarnation_] {
    if (Container* found = Find(name); found != nullptr && incarnation == incarnation_)
      work(*found);
  });
}

replicas::ActionResult Machine::Perform(Container& container, const replicas::Action& action) {
  switch (action.kind) {
    case Kind::kCreate:
      container.engine.emplace().healthcheck.emplace();
      return {};
    case Kind::kPrepareStart:
      return {.text = absl::StrCat(state_.engine_instance)};
    case Kind::kStart:
      StartContainer(container);
      return {};
    case Kind::kProbe:
      return {.status = Probe(container), .container_ended = !container.running()};
    case Kind::kSignal:
      if (!container.running()) return {};
      observers_.before_stop(*this, container);
      ExitAfter(world_.Within(absl::Seconds(2)), container, kTerminated);
      return {};
    case Kind::kKill:
      ExitAfter({}, container, kKilled);
      return {};
    case Kind::kRemove:
      container.engine.reset();
      return {};
    default:
      return {};
  }
}

absl::Status Machine::Probe(const Container& container) const {
  return container.running() && world_.now() >= container.ready_at
             ? absl::OkStatus()
             : absl::UnknownError("health check exited 1");
}

void Machine::StartContainer(Container& container) {
  observers_.before_start(*this, container);
  container.engine->running = true;
  container.engine->started_at = world_.now();
  WakeJoiners(container);
  const std::string& image = container.replica().image();
  if (!container.volume.empty()) state_.volumes[container.volume] = image;
  const bool broken = world_.broken.contains(image);
  if (replicas::IsJob(container.replica()))
    return ExitAfter(world_.Within(absl::Seconds(3)), container, broken ? 1 : 0);
  const absl::Duration startup = world_.Within(absl::Milliseconds(500));
  container.ready_at = broken ? absl::InfiniteFuture() : world_.now() + startup;
  if (broken) return ExitAfter(startup, container, 1);
  // A container crashes only once, so that the schedule comes to rest.
  if (world_.crashing.contains(image) && !std::exchange(container.has_crashed, true))
    ExitAfter(startup + world_.Within(absl::Milliseconds(500)), container, 1);
}

void Machine::ExitAfter(absl::Duration delay, const Container& container, int code) {
  world_.After(delay,
               [this, code, name = container.replica().name(), run = container.engine->started_at] {
                 Container* found = Find(name);
                 if (found == nullptr || !found->running() || found->engine->started_at != run)
                   return;
                 found->engine->running = false;
                 found->engine->exit_code = code;
                 Wake(*found);
                 WakeJoiners(*found);
               });
}

}  // namespace uc::sim
