#include "tests/sim/cluster.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "machine/deploy/plan/plan.h"

namespace uc::sim {
namespace {

std::string LockKey() { return std::string(keys::kLocks) + kProject; }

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
  const ClusterView& view = world_.view();
  UC_ASSIGN_OR_RETURN(v1::Plan plan, MakePlan(deployment, Observe(view, TakeCensus(), kProject)));
  if (plan.steps().empty()) return plan;
  if (world_.bug == Bug::kEarlyStart) CutEdges(plan, v1::Step::KIND_START, v1::Step::KIND_STOP);
  if (world_.bug == Bug::kEarlyUnroute)
    CutEdges(plan, v1::Step::KIND_UNROUTE, v1::Step::KIND_ROUTE);
  const v1::RolloutRecord record = MakeRecord(view, deployment, plan, "key", world_.now());
  for (const Transaction& staged : Stage(view, world_.codec, deployment, plan))
    UC_CHECK(world_.Commit(staged).ok());
  world_.Put(keys::kRollouts + keys::RevisionId(kProject, plan.revision()), record);
  Adopt();
  return plan;
}

absl::Status Cluster::SteerRollout(Steer steer, const v1::SteerRolloutRequest& request) {
  const ClusterView& view = world_.view();
  const v1::RolloutRecord& record = *view.LastRollout(kProject);
  UC_ASSIGN_OR_RETURN(const SteerNeed need, JudgeSteering(view, record, steer));
  if (need == SteerNeed::kTellLeader) {
    UC_RETURN_IF_ERROR(world_.Commit(CancelWrite(view, world_.codec, record)));
    if (lead_ != nullptr) Turn(lead_);
  } else if (need == SteerNeed::kReopen) {
    UC_ASSIGN_OR_RETURN(const Transaction write, ReopenWrite(view, TakeCensus(), world_.codec,
                                                             record, steer, request, world_.now()));
    UC_RETURN_IF_ERROR(world_.Commit(write));
    Adopt();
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
    if (machine.Return(ReleaseLockOf(machine))) Adopt();
    world_.After(world_.Within(absl::Seconds(3)), [&machine] { machine.Sync(); });
  });
}

std::function<void()> Cluster::ReleaseLockOf(const Machine& machine) {
  return [this, &machine] {
    if (leader() != &machine) return;
    world_.Delete(LockKey());
    world_.After(Latency(), [this] { Adopt(); });
  };
}

Machine* Cluster::PickConnected() {
  std::vector<Machine*> connected;
  for (Machine& machine : machines_) {
    if (machine.connected()) connected.push_back(&machine);
  }
  return connected.empty() ? nullptr : connected[world_.random() % connected.size()];
}

Census Cluster::TakeCensus() const {
  Census census;
  for (const Machine& machine : machines_) census.Add(machine.Report());
  return census;
}

void Cluster::Adopt() {
  const v1::RolloutRecord* record = world_.view().LastRollout(kProject);
  if (record == nullptr || record->finished() || leader() != nullptr) return;
  if (Machine* machine = PickConnected()) BeginLeading(*machine);
}

void Cluster::BeginLeading(Machine& machine) {
  v1::LeaseHolder holder;
  holder.set_machine_id(machine.id());
  world_.Put(LockKey(), holder);
  const ClusterView& view = world_.view();
  lead_ = std::make_shared<Lead>(
      Lead{machine, machine.incarnation(),
           Leader(view, *view.LastRollout(kProject), world_.codec,
                  {LockKey(), Transaction::Guard::kCreatedAt, view.revision})});
  Turn(lead_);
}

bool Cluster::IsAlive(const Lead& lead) const {
  return !lead.over && lead.incarnation == lead.machine.incarnation();
}

void Cluster::Turn(const LeadRef& lead) {
  if (!IsAlive(*lead) || lead->busy) return;
  Leader& leader = lead->leader;
  const std::vector<Leader::Reply> replies = std::exchange(lead->inbox, {});
  absl::StatusOr<std::vector<Transaction>> writes =
      leader.needs_leg() ? leader.PlanLeg(world_.view(), TakeCensus(), world_.now())
                         : leader.Advance(replies, world_.view(), world_.now());
  if (!writes.ok()) return Resign(*lead);
  lead->writes.assign(std::make_move_iterator(writes->begin()),
                      std::make_move_iterator(writes->end()));
  lead->busy = true;
  world_.After(lead->writes.empty() ? absl::ZeroDuration() : Latency(),
               [this, lead] { WriteNext(lead); });
}

void Cluster::WriteNext(const LeadRef& lead) {
  Leader& leader = lead->leader;
  while (IsAlive(*lead) && !lead->writes.empty()) {
    if (!lead->machine.connected())
      return world_.After(absl::Seconds(2), [this, lead] { WriteNext(lead); });
    Transaction transaction = std::move(lead->writes.front());
    lead->writes.pop_front();
    if (world_.bug != Bug::kMissingFence) leader.Seal(transaction);
    if (!Write(transaction).ok()) return Resign(*lead);
    leader.NoteCommit(world_.view().turns.ModRevision(kProject));
    if (!unreliable || !world_.OneIn(60)) continue;
    // The reply is lost, and the write is sent again. Either copy may be the slow one.
    if (world_.OneIn(2) && !Write(transaction).ok()) return Resign(*lead);
    world_.After(world_.Within(absl::Seconds(3)),
                 [this, transaction] { Write(transaction).IgnoreError(); });
  }
  if (!IsAlive(*lead)) return;
  if (leader.finished()) return Resign(*lead);
  for (const Leader::Call& call : leader.TakeCalls(world_.view())) Send(lead, call);
  lead->busy = false;
  const absl::Time next = lead->inbox.empty() ? leader.NextTick() : absl::InfinitePast();
  if (next >= lead->timer) return;
  lead->timer = next;
  world_.After(next - world_.now(), [this, lead] {
    lead->timer = absl::InfiniteFuture();
    Turn(lead);
  });
}

absl::Status Cluster::Write(const Transaction& transaction) {
  hooks_.before_write();
  UC_RETURN_IF_ERROR(world_.Commit(transaction));
  for (Machine& machine : machines_) {
    // A command makes a machine catch up with the store. Without one, the machine may lag for long.
    if (world_.OneIn(4)) world_.After(Latency(), [&machine] { machine.Sync(); });
  }
  hooks_.after_write();
  return absl::OkStatus();
}

void Cluster::Send(const LeadRef& lead, const Leader::Call& call) {
  const auto deliver = [this, lead, id = call.id](const absl::StatusOr<v1::OrderResult>& result) {
    world_.After(Latency(), [this, lead, id, result] {
      lead->inbox.push_back(
          {id, lead->machine.connected() ? result : absl::UnavailableError("no answer")});
      Turn(lead);
    });
  };
  const auto fail = [this, deliver] {
    world_.After(absl::Seconds(3), [deliver] { deliver(absl::UnavailableError("no answer")); });
  };
  const auto answer = [this, deliver, fail](const absl::StatusOr<v1::OrderResult>& result) {
    if (unreliable && world_.OneIn(30)) return fail();
    deliver(result);
    if (unreliable && world_.OneIn(30)) deliver(result);
  };
  Machine& target = *std::ranges::find(machines_, call.machine_id, &Machine::id);
  if (!lead->machine.connected() || (unreliable && world_.OneIn(50))) return fail();
  world_.After(Latency(), [&target, order = call.order, answer, fail] {
    target.connected() ? target.Obey(order, answer) : fail();
  });
  if (!unreliable || !world_.OneIn(30)) return;
  world_.After(world_.Within(absl::Seconds(30)), [&target, order = call.order] {
    if (target.connected()) target.Obey(order, [](const auto&) {});
  });
}

void Cluster::Resign(Lead& lead) {
  lead.over = true;
  if (&lead == lead_.get()) ReleaseLockOf(lead.machine)();
}

absl::Duration Cluster::Latency() {
  return world_.Within(absl::Milliseconds(unreliable && world_.OneIn(40) ? 2000 : 20));
}

}  // namespace uc::sim
