#include "tests/sim/cluster.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "machine/deploy/plan/plan.h"

namespace uc::sim {
namespace {

store::Key<v1::LeaseHolder> LockKey() { return store::keys::kLocks + kProject; }

// Plants a bug: steps of the kind `waiting` no longer wait for steps of the kind `awaited`.
void CutEdges(v1::Plan& plan, v1::Step::Kind waiting, v1::Step::Kind awaited) {
  for (v1::Step& step : *plan.mutable_steps()) {
    if (step.kind() != waiting) continue;
    auto& after = *step.mutable_after();
    const auto cut = [&](uint32_t index) {
      return plan.steps(static_cast<int>(index)).kind() == awaited;
    };
    after.erase(std::remove_if(after.begin(), after.end(), cut), after.end());
  }
}

}  // namespace

Cluster::Cluster(World& world, const std::vector<MachineState>& machines, Hooks hooks)
    : world_(world), hooks_(std::move(hooks)) {
  for (const MachineState& state : machines) machines_.emplace_back(world, state, hooks_.machines);
}

Machine* Cluster::leader() {
  const v1::LeaseHolder* holder = world_.view().locks.Find(kProject);
  const auto found =
      std::ranges::find(machines_, holder == nullptr ? "" : holder->machine_id(), &Machine::id);
  return found == machines_.end() ? nullptr : &*found;
}

absl::StatusOr<v1::Plan> Cluster::Deploy(const v1::Deployment& deployment) {
  const store::ClusterView& view = world_.view();
  UC_ASSIGN_OR_RETURN(v1::Plan plan,
                      plan::MakePlan(deployment, rollout::Observe(view, TakeSnapshot(), kProject)));
  if (plan.steps().empty()) return plan;
  if (world_.bug == Bug::kEarlyStart) CutEdges(plan, v1::Step::KIND_START, v1::Step::KIND_STOP);
  if (world_.bug == Bug::kEarlyUnroute)
    CutEdges(plan, v1::Step::KIND_UNROUTE, v1::Step::KIND_ROUTE);
  const v1::RolloutRecord record = rollout::MakeRecord(view, deployment, plan, "key", world_.now());
  for (const store::Transaction& prepared :
       rollout::PrepareAdmission(view, world_.codec, deployment, plan))
    UC_CHECK(world_.Commit(prepared).ok());
  world_.Put(store::keys::kRollouts + store::keys::RevisionId(kProject, plan.revision()), record);
  TakeOverIfLeaderless();
  return plan;
}

absl::Status Cluster::SteerRollout(rollout::SteerAction action,
                                   const v1::SteerRolloutRequest& request) {
  const store::ClusterView& view = world_.view();
  const v1::RolloutRecord& record = *view.LastRollout(kProject);
  UC_ASSIGN_OR_RETURN(const rollout::SteerMethod method,
                      rollout::ChooseSteerMethod(view, record, action));
  if (method == rollout::SteerMethod::kRequestCancel) {
    UC_RETURN_IF_ERROR(world_.Commit(rollout::CancelWrite(view, world_.codec, record)));
    if (leadership_ != nullptr) AdvanceLeader(leadership_);
  } else if (method == rollout::SteerMethod::kReopen) {
    UC_ASSIGN_OR_RETURN(const store::Transaction write,
                        rollout::ReopenWrite(view, TakeSnapshot(), world_.codec, record, action,
                                             request, world_.now()));
    UC_RETURN_IF_ERROR(world_.Commit(write));
    TakeOverIfLeaderless();
  }
  return absl::OkStatus();
}

void Cluster::Kill(Machine& machine, bool containers_too, absl::Duration absence) {
  machine.Kill(containers_too, ReleaseLockOf(machine));
  ReturnLater(machine, absence);
}

void Cluster::CutOff(Machine& machine, absl::Duration absence) {
  machine.CutOff(ReleaseLockOf(machine));
  ReturnLater(machine, absence);
}

void Cluster::ReturnLater(Machine& machine, absl::Duration absence) {
  world_.After(absence, [this, &machine] {
    if (machine.Return(ReleaseLockOf(machine))) TakeOverIfLeaderless();
    world_.After(world_.Within(absl::Seconds(3)), [&machine] { machine.Sync(); });
  });
}

std::function<void()> Cluster::ReleaseLockOf(const Machine& machine) {
  return [this, &machine] {
    if (leader() != &machine) return;
    world_.Delete(LockKey());
    world_.After(Latency(), [this] { TakeOverIfLeaderless(); });
  };
}

Machine* Cluster::PickConnected() {
  std::vector<Machine*> connected;
  for (Machine& machine : machines_) {
    if (machine.connected()) connected.push_back(&machine);
  }
  return connected.empty() ? nullptr : connected[world_.random() % connected.size()];
}

rollout::ClusterSnapshot Cluster::TakeSnapshot() const {
  rollout::ClusterSnapshot snapshot;
  for (const Machine& machine : machines_) snapshot.Add(machine.Report());
  return snapshot;
}

void Cluster::TakeOverIfLeaderless() {
  const v1::RolloutRecord* record = world_.view().LastRollout(kProject);
  if (record == nullptr || record->finished() || leader() != nullptr) return;
  if (Machine* machine = PickConnected()) BeginLeading(*machine);
}

void Cluster::BeginLeading(Machine& machine) {
  v1::LeaseHolder holder;
  holder.set_machine_id(machine.id());
  world_.Put(LockKey(), holder);
  leadership_ = std::make_shared<Leadership>(
      machine, world_,
      store::Transaction::Guard{LockKey(), store::Transaction::Guard::kCreatedAt,
                                world_.view().revision});
  AdvanceLeader(leadership_);
}

bool Cluster::IsAlive(const Leadership& leadership) const {
  return !leadership.over && leadership.incarnation == leadership.machine.incarnation();
}

void Cluster::AdvanceLeader(const LeadershipRef& leadership) {
  if (!IsAlive(*leadership) || leadership->busy) return;
  rollout::Leader& leader = leadership->leader;
  absl::StatusOr<std::vector<store::Transaction>> writes =
      leader.needs_stage()
          ? leader.PlanStage(world_.view(), TakeSnapshot(), world_.now())
          : leader.Advance(std::exchange(leadership->inbox, {}), world_.view(), world_.now());
  if (!writes.ok()) return Resign(*leadership);
  leadership->writes.assign(std::make_move_iterator(writes->begin()),
                            std::make_move_iterator(writes->end()));
  leadership->busy = true;
  world_.After(leadership->writes.empty() ? absl::ZeroDuration() : Latency(),
               [this, leadership] { WriteNext(leadership); });
}

void Cluster::WriteNext(const LeadershipRef& leadership) {
  rollout::Leader& leader = leadership->leader;
  while (IsAlive(*leadership) && !leadership->writes.empty()) {
    if (!leadership->machine.connected())
      return world_.After(absl::Seconds(2), [this, leadership] { WriteNext(leadership); });
    store::Transaction transaction = std::move(leadership->writes.front());
    leadership->writes.pop_front();
    if (world_.bug != Bug::kMissingFence) leader.AddGuards(transaction);
    if (!Write(transaction).ok()) return Resign(*leadership);
    leader.OnCommitted(world_.view().journal_versions.ModRevision(kProject));
    if (!unreliable || !world_.OneIn(60)) continue;
    // The reply is lost, and the write is sent again. Either copy may be the slow one.
    if (world_.OneIn(2) && !Write(transaction).ok()) return Resign(*leadership);
    world_.After(world_.Within(absl::Seconds(3)),
                 [this, transaction] { Write(transaction).IgnoreError(); });
  }
  if (!IsAlive(*leadership)) return;
  if (leader.finished()) return Resign(*leadership);
  for (const rollout::Leader::Call& call : leader.TakeCalls(world_.view())) Send(leadership, call);
  leadership->busy = false;
  const absl::Time next = leadership->inbox.empty() ? leader.NextTick() : absl::InfinitePast();
  if (next >= leadership->timer) return;
  leadership->timer = next;
  world_.After(next - world_.now(), [this, leadership] {
    leadership->timer = absl::InfiniteFuture();
    AdvanceLeader(leadership);
  });
}

absl::Status Cluster::Write(const store::Transaction& transaction) {
  hooks_.before_write();
  UC_RETURN_IF_ERROR(world_.Commit(transaction));
  for (Machine& machine : machines_) {
    // A command makes a machine catch up with the store. Without one, the machine may lag for long.
    if (world_.OneIn(4)) world_.After(Latency(), [&machine] { machine.Sync(); });
  }
  hooks_.after_write();
  return absl::OkStatus();
}

void Cluster::Send(const LeadershipRef& leadership, const rollout::Leader::Call& call) {
  const auto deliver = [this, leadership,
                        id = call.id](const absl::StatusOr<v1::CommandResult>& result) {
    world_.After(Latency(), [this, leadership, id, result] {
      leadership->inbox.push_back(
          {id, leadership->machine.connected() ? result : absl::UnavailableError("no answer")});
      AdvanceLeader(leadership);
    });
  };
  const auto fail = [this, deliver] {
    world_.After(absl::Seconds(3), [deliver] { deliver(absl::UnavailableError("no answer")); });
  };
  const auto respond = [this, deliver, fail](const absl::StatusOr<v1::CommandResult>& result) {
    if (unreliable && world_.OneIn(30)) return fail();
    deliver(result);
    if (unreliable && world_.OneIn(30)) deliver(result);
  };
  Machine& target = *std::ranges::find(machines_, call.machine_id, &Machine::id);
  if (!leadership->machine.connected() || (unreliable && world_.OneIn(50))) return fail();
  world_.After(Latency(), [&target, command = call.command, respond, fail] {
    target.connected() ? target.Execute(command, respond) : fail();
  });
  if (!unreliable || !world_.OneIn(30)) return;
  world_.After(world_.Within(absl::Seconds(30)), [&target, command = call.command] {
    if (target.connected()) target.Execute(command, [](const auto&) {});
  });
}

void Cluster::Resign(Leadership& leadership) {
  leadership.over = true;
  if (&leadership == leadership_.get()) ReleaseLockOf(leadership.machine)();
}

absl::Duration Cluster::Latency() {
  return world_.Within(absl::Milliseconds(unreliable && world_.OneIn(40) ? 2000 : 20));
}

}  // namespace uc::sim
