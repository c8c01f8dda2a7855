#include "tests/sim/machine.h"

#include <algorithm>
#include <utility>

#include "resolver/traits.h"

namespace uc::sim {
namespace {

using MaybeResult = std::optional<v1::CommandResult>;
using Replica = v1::Replica;
using Status = v1::ReplicaStatus;

v1::CommandResult Failure(const std::string& failure, bool unknown = false) {
  v1::CommandResult result;
  result.set_failure(failure);
  result.set_unknown(unknown);
  return result;
}

bool IsJob(const Container& container) { return container.replica.role() != Replica::ROLE_SERVER; }

Container::Goal GoalOf(const Replica* replica, const std::string& machine_id) {
  if (replica == nullptr || replica->machine_id() != machine_id ||
      replica->phase() == Replica::PHASE_LEAVING) {
    return Container::kRemove;
  }
  return replica->phase() == Replica::PHASE_RETIRED ? Container::kStop : Container::kRun;
}

Status::State StateOf(const Container& container) {
  if (container.stopping) return Status::STATE_STOPPING;
  if (container.running)
    return container.has_been_ready ? Status::STATE_RUNNING : Status::STATE_STARTING;
  if (container.result && container.result->failure().empty()) return Status::STATE_COMPLETED;
  return container.goal == Container::kRun && !container.result ? Status::STATE_RESTARTING
                                                                : Status::STATE_STOPPED;
}

}  // namespace

void Machine::Execute(const v1::MachineCommand& command, const Done& done) {
  if (command.fence().lock_revision() < state_.fence && world_.bug != Bug::kMissingFence)
    return done(absl::AbortedError("another machine has taken over"));
  state_.fence = std::max(state_.fence, command.fence().lock_revision());
  if (!command.has_confirm_routes() || world_.bug != Bug::kEarlyConfirmation) Sync();
  waiters_.push_back({BeginCommand(command), done});
  Reconcile();
}

std::function<MaybeResult()> Machine::BeginCommand(const v1::MachineCommand& command) {
  const std::string name = command.start() + command.check() + command.monitor() +
                           command.run_job() + command.stop() + command.remove();
  if (command.has_start() || command.has_run_job()) EnsureContainer(name);
  const absl::Time watched = world_.now() + absl::Seconds(1);
  if (command.has_monitor()) world_.After(absl::Seconds(1), [this] { Reconcile(); });
  return [this, command, name, watched]() -> MaybeResult {
    const auto found = state_.containers.find(name);
    const Container* container = found == state_.containers.end() ? nullptr : &found->second;
    if (name.empty() || command.has_stop() || command.has_remove()) {
      const bool over = container == nullptr || !container->running || command.no_wait() ||
                        container->replica.life() > command.generation();
      return over ? MaybeResult(v1::CommandResult()) : std::nullopt;
    }
    if (container == nullptr) return Failure("has no container");
    if (command.has_run_job()) return container->result;
    if (container->failed) return Failure("did not become ready");
    if (container->goal != Container::kRun) return Failure("was stopped");
    if (command.has_monitor()) {
      if (world_.crashing.contains(container->replica.image()))
        return Failure("exited with code 1");
      return world_.now() >= watched ? MaybeResult(v1::CommandResult()) : std::nullopt;
    }
    return container->has_been_ready ? MaybeResult(v1::CommandResult()) : std::nullopt;
  };
}

Container* Machine::EnsureContainer(const std::string& name) {
  const Replica* replica = world_.view().replicas.Find(name);
  if (GoalOf(replica, id()) != Container::kRun) return nullptr;
  const auto [found, added] = state_.containers.try_emplace(name, Container{*replica});
  const std::vector<std::string> volumes = NamedVolumes(
      world_.view()
          .specs.Get(store::keys::SpecId(kProject, replica->revision(), replica->service()))
          .container());
  if (added && !volumes.empty()) found->second.volume = volumes.front();
  return &found->second;
}

v1::MachineReply Machine::Report() const {
  v1::MachineReply reply;
  reply.set_machine_id(id());
  if (!connected()) {
    reply.mutable_status()->set_message("no answer");
    return reply;
  }
  v1::InspectReplicasResponse& report = *reply.mutable_payload()->mutable_inspect_replicas();
  for (const auto& [name, container] : state_.containers) {
    Status& status = *report.add_replicas();
    status.set_name(name);
    status.set_state(StateOf(container));
    if (container.runs > 0) status.mutable_started_at();
  }
  for (const auto& [volume, image] : state_.volumes) report.add_volumes(volume);
  return reply;
}

void Machine::Sync() {
  if (!connected()) return;
  const store::ClusterView& view = world_.view();
  state_.routes.clear();
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.phase() == Replica::PHASE_ROUTED) state_.routes.insert(name);
  }
  for (auto& [name, container] : state_.containers) {
    const Replica* replica = view.replicas.Find(name);
    const Container::Goal goal = GoalOf(replica, id());
    if (goal != Container::kRemove && container.goal != Container::kRemove &&
        replica->life() > container.replica.life()) {
      container.replica = *replica;
      container.goal = goal;
      container.failed = false;
      container.has_been_ready =
          container.has_been_ready && container.running && !container.stopping;
    } else if (goal == Container::kRemove || replica->life() == container.replica.life()) {
      container.goal = std::max(container.goal, goal);
    }
  }
  Reconcile();
}

void Machine::Kill(bool containers_too, const std::function<void()>& on_lease_end) {
  up_ = false;
  ++incarnation_;
  for (auto& [name, container] : state_.containers) {
    if (!containers_too || !container.running) continue;
    container.running = container.stopping = false;
    ++container.runs;
    if (IsJob(container)) container.result = Failure("was cut short", /*unknown=*/true);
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
  // A new daemon gives up the previous daemon's lease.
  if (!up_) on_lease_end();
  up_ = true;
  cut_off_ = false;
  if (!world_.view().IsLive(id())) {
    Sync();
    world_.Put(store::keys::kLive + id(), v1::LeaseHolder());
  }
  Reconcile();
  return true;
}

void Machine::Reconcile() {
  if (!up_) return;
  for (auto& [name, container] : state_.containers) {
    if (container.goal == Container::kRun) {
      if (MayStart(container)) Start(container);
    } else if (container.running && !container.stopping) {
      observers_.before_stop(*this, container);
      container.stopping = true;
      ChangeLater(container, absl::Seconds(2), [](Container& stopped) {
        stopped.running = stopped.stopping = false;
        ++stopped.runs;
        if (IsJob(stopped) && !stopped.result) stopped.result = Failure("was stopped");
      });
    } else if (IsJob(container) && !container.running && !container.result) {
      container.result = Failure("never ran");
    }
  }
  std::erase_if(state_.containers, [](const auto& entry) {
    return entry.second.goal == Container::kRemove && !entry.second.running;
  });
  waiters_.remove_if([](const Waiter& waiter) {
    const MaybeResult result = waiter.poll();
    if (result) waiter.done(*result);
    return result.has_value();
  });
}

// A real machine never starts a container on a volume that an outgoing container still uses. The
// model enforces that only after an absence, when the machine learns of both containers at once. In
// all other cases the plan must get the order right.
bool Machine::MayStart(const Container& container) const {
  if (container.running || container.result || container.failed) return false;
  const auto in_the_way = [&](const auto& entry) {
    const Container& other = entry.second;
    return other.running && other.goal != Container::kRun && other.volume == container.volume;
  };
  return !lost_lease_ || container.volume.empty() ||
         std::ranges::none_of(state_.containers, in_the_way);
}

void Machine::Start(Container& container) {
  observers_.before_start(*this, container);
  container.running = true;
  ++container.runs;
  if (!container.volume.empty()) state_.volumes[container.volume] = container.replica.image();
  const bool broken = world_.broken.contains(container.replica.image());
  ChangeLater(container, absl::Milliseconds(IsJob(container) ? 3000 : 500),
              [broken](Container& started) {
                if (started.stopping) return;
                if (IsJob(started)) {
                  started.running = false;
                  started.result = broken ? Failure("exited with code 1") : v1::CommandResult();
                } else if (broken) {
                  started.running = false;
                  started.failed = true;
                } else {
                  started.has_been_ready = true;
                }
              });
}

void Machine::ChangeLater(const Container& container, absl::Duration most,
                          const std::function<void(Container&)>& change) {
  world_.After(world_.Within(most),
               [this, change, name = container.replica.name(), run = container.runs] {
                 const auto found = state_.containers.find(name);
                 if (found == state_.containers.end() || found->second.runs != run) return;
                 change(found->second);
                 Reconcile();
               });
}

}  // namespace uc::sim
