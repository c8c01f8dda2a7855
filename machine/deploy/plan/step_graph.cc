#include "machine/deploy/plan/step_graph.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/drain_policy.h"
#include "machine/deploy/plan/file_fetches.h"
#include "machine/deploy/plan/joined_steps.h"
#include "machine/deploy/plan/lanes.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/pairing.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/plan/replica_records.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/singleton.h"
#include "machine/deploy/plan/start_terms.h"
#include "machine/deploy/plan/suspension.h"
#include "proto/convert.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

using Change = v1::ReplicaChange;
using Config = v1::RolloutConfig;
using Replica = v1::Replica;
using Step = v1::Step;
// The indexes of some steps, usually those that a further step is to wait for.
using StepSet = std::set<uint32_t>;

// How long an undo waits for an old replica that the rollout never stopped to be ready. The wait is
// short: such a replica was probably not ready before either, and a deploy with the fix may be
// waiting for the project's lock.
constexpr absl::Duration kKeptReplicaCheckTimeout = absl::Seconds(15);
// With more fetches than this, one wait step stands for them all. Otherwise the plan would grow
// with replicas times machines.
constexpr size_t kMaxDirectFetchEdges = 16;

StepSet Union(StepSet first, const StepSet& second) {
  first.insert(second.begin(), second.end());
  return first;
}

// Returns the operations that take one of the service's replicas away, leftovers included.
std::vector<const ReplicaOp*> RetirementsOf(const ServicePlan& service) {
  std::vector<const ReplicaOp*> retirements;
  for (const ReplicaOp& op : service.ops) {
    if (op.Retires()) retirements.push_back(&op);
  }
  for (const ReplicaOp& op : service.leftovers) retirements.push_back(&op);
  return retirements;
}

bool HasPreStart(const ServicePlan& service) {
  return service.desired->spec != nullptr &&
         !service.desired->spec->container().pre_start().empty();
}

// Builds the graph of one stage. Most methods append steps, take the set of steps that the new ones
// must wait for, and return the set that later steps should wait for. An object is good for one
// call of Build.
class StepGraphBuilder {
 public:
  StepGraphBuilder(const Scheduler& scheduler, const StepOptions& options)
      : scheduler_(scheduler),
        desired_(scheduler.desired()),
        options_(options),
        surge_(scheduler) {}

  StepGraph Build(const std::vector<ServicePlan>& services) {
    for (const ServicePlan& service : services) PrepareService(service);
    if (fetches_.size() > kMaxDirectFetchEdges)
      fetches_ = {
          AddStep(Step::KIND_WAIT, nullptr, "until every machine has its images", fetches_)};
    std::map<const ServicePlan*, StepSet> ends;
    for (const OrderedService& entry : OrderServices(services, desired_, scheduler_.state())) {
      StepSet prerequisites = fetches_;
      StepSet started;
      for (const ServicePlan* other : entry.after) {
        const StepSet& starts = starts_[other];
        if (!starts.empty() && NeedsOnlyStartOf(*entry.service, *other, desired_)) {
          started.merge(StepSet(starts));
        } else {
          prerequisites.merge(StepSet(ends[other]));
        }
      }
      const size_t first = result_.steps.size();
      StepSet takeover;
      for (const ServicePlan* other : entry.site_takers) takeover.merge(StepSet(ends[other]));
      ends[entry.service] =
          AddServiceSteps(*entry.service, WithoutImplied(prerequisites), takeover);
      AwaitStarts(first, started);
    }
    if (options_.finalize) AddCommitAndRemovals(services);
    OrderJoinedSteps(scheduler_, result_.steps);
    return std::move(result_);
  }

 private:
  struct StartSteps {
    // The steps after which the new replica gets traffic.
    StepSet routed;
    // The steps after which the new replica has passed its monitor period.
    StepSet monitored;
  };

  // Makes each step from the position `first` on that runs a container wait until the containers of
  // `starts` have been started.
  void AwaitStarts(size_t first, const StepSet& starts) {
    for (size_t index = first; index < result_.steps.size(); ++index) {
      Step& step = result_.steps[index];
      if (step.kind() == Step::KIND_START || step.kind() == Step::KIND_RUN_JOB)
        step.mutable_after_started()->Add(starts.begin(), starts.end());
    }
  }

  // Adds the service's fetches, and enters its outgoing replicas in `holders_` and
  // `covered_`.
  void PrepareService(const ServicePlan& service) {
    if (service.job) AddFetches(service, *service.job);
    for (const ReplicaOp& op : service.ops) {
      if (op.Starts()) AddFetches(service, op);
    }
    const bool covered = AnyServesThroughout(service);
    for (const ReplicaOp* op : RetirementsOf(service)) {
      if (covered) covered_.insert(op);
      if (!HasEnded(*op->old) && HoldsPortOrData(*op->old))
        holders_.emplace(op->old->replica.machine_id(), op);
    }
  }

  // Fetches the images of the container that `op` creates, and of the steps that run before it.
  void AddFetches(const ServicePlan& service, const ReplicaOp& op) {
    if (op.reused != nullptr) return;
    AddFetch(service, *op.machine);
    const v1::ServiceSpec& spec = *service.desired->spec;
    for (const uint32_t number : StepsBefore(service, op, desired_)) {
      const v1::Hook& step = spec.container().pre_start(static_cast<int>(number) - 1);
      if (step.image().empty() || !fetched_.emplace(op.machine->id, step.image()).second) continue;
      fetches_.insert(AddStep(Step::KIND_FETCH_IMAGE, op.machine, "for " + spec.name(), {}));
      LastStep().set_image(step.image());
      LastStep().set_pull_policy(step.local_image() ? v1::PULL_POLICY_NEVER : spec.pull_policy());
    }
  }

  void AddFetch(const ServicePlan& service, const ObservedMachine& machine) {
    const v1::ServiceSpec& spec = *service.desired->spec;
    for (const v1::ProjectFiles* files :
         FilesToFetch(*service.desired, machine.id, scheduler_.state())) {
      if (!fetched_.emplace(machine.id, FetchKeyOf(*files)).second) continue;
      fetches_.insert(AddStep(Step::KIND_FETCH_FILES, &machine, "for " + spec.name(), {}));
      *LastStep().mutable_files() = *files;
    }
    if (!fetched_.emplace(machine.id, spec.container().image()).second) return;
    fetches_.insert(AddStep(Step::KIND_FETCH_IMAGE, &machine, "for " + spec.name(), {}));
    LastStep().set_image(spec.container().image());
    LastStep().set_pull_policy(FetchPolicy(spec));
  }

  // Adds all steps of one service, up to the commit. No old route is taken away before the steps in
  // `takeover`, after which other services serve this one's sites. Returns the steps that services
  // later in the order wait for.
  StepSet AddServiceSteps(const ServicePlan& service, StepSet prerequisites,
                          const StepSet& takeover) {
    if (service.job || HasPreStart(service))
      prerequisites = StopEarlierJobs(service, prerequisites);
    if (service.job) prerequisites = {AddJob(service, prerequisites)};
    StepSet serving = CheckKeptReplicas(service, prerequisites);
    for (const ReplicaOp& op : service.ops) {
      if (op.action == Change::ACTION_ADD) {
        serving.merge(StartAndRoute(service, op, prerequisites).routed);
      } else if (op.action == Change::ACTION_REROUTE) {
        serving.insert(
            AddStep(Step::KIND_ROUTE, op.machine, op.reason, Union(prerequisites, takeover)));
        SetRoutes(*service.desired, *LastStep().mutable_replica() = op.old->replica);
      }
    }
    const StepSet added = serving;
    for (const Lane& lane : MakeLanes(service, desired_.RolloutConfigOf(*service.desired))) {
      const bool stops_first = lane.front().front()->stop_first;
      serving.merge(AddLaneSteps(
          service, lane, stops_first ? Union(prerequisites, added) : prerequisites, takeover));
    }
    serving = WithoutImplied(Union(serving, prerequisites));
    StepSet gone;
    for (const ReplicaOp* op : RetirementsOf(service)) {
      if (op->action != Change::ACTION_REMOVE || HasEnded(*op->old)) continue;
      // In an undo, a replica that has no traffic can stop at once.
      const bool idle = desired_.kind == DesiredState::kUndo && !MayHaveTraffic(op->old->replica);
      gone.merge(Retire(*op, idle ? StepSet() : Union(serving, takeover)));
    }
    return service.desired->spec == nullptr ? WithoutImplied(Union(serving, gone)) : serving;
  }

  // Adds the replacements of one lane. Returns the steps after which its new replicas serve.
  StepSet AddLaneSteps(const ServicePlan& service, const Lane& lane, StepSet after,
                       const StepSet& takeover) {
    const absl::Duration delay = FromProto(desired_.RolloutConfigOf(*service.desired).delay());
    StepSet serving;
    for (const ReplicaOp* op : lane.back()) {
      if (!op->stop_first) surge_.Charge(*op->old);
    }
    for (const Batch& batch : lane) {
      if (&batch != &lane.front() && delay > absl::ZeroDuration()) {
        after = {AddStep(Step::KIND_WAIT, nullptr, "between replicas of " + service.desired->name,
                         after)};
        *LastStep().mutable_duration() = ToProto(delay);
      }
      StepSet done;
      serving.clear();
      const bool covered = batch.front()->stop_first &&
                           AnyServesBeside(batch, &batch == &lane.front(), service, desired_);
      if (covered) covered_.insert(batch.begin(), batch.end());
      for (const ReplicaOp* op : batch) {
        const StartSteps started =
            StartAndRoute(service, *op, op->stop_first ? RetireWithDowntime(*op, after) : after);
        // The last old replica keeps running until the new one has passed its monitor period, so
        // that it can take the traffic back at once if the new one fails.
        const StepSet switched = Union(started.routed, takeover);
        const StepSet stopped = &batch == &lane.back() ? Retire(*op, switched, started.monitored)
                                                       : RetireOverlapping(*op, switched);
        done.merge(Union(started.routed, stopped));
        serving.merge(StepSet(started.routed));
      }
      after = WithoutImplied(done);
    }
    return serving;
  }

  // In a later stage, adds a readiness check for the replicas that the stage keeps. Returns the
  // checks that the service's stop-first replacements and its removals wait for.
  StepSet CheckKeptReplicas(const ServicePlan& service, const StepSet& prerequisites) {
    StepSet checked;
    if (desired_.kind == DesiredState::kUpdate || desired_.IsRelocation() || !options_.finalize ||
        SkipsHealth())
      return checked;
    for (const ReplicaOp& op : service.kept) {
      Replica replica = op.old->replica;
      replica.set_patient(replica.patient() && !op.old->committed);
      if (!op.machine->available() || op.old->suspended ||
          (desired_.kind == DesiredState::kResume && op.old->committed))
        continue;
      const uint32_t check = AddReplicaStep(Step::KIND_CHECK, service, op, replica, prerequisites);
      LastStep().set_reason(desired_.kind == DesiredState::kUndo ? "undoing" : "trying again");
      if (desired_.kind == DesiredState::kUndo) {
        *LastStep().mutable_duration() = ToProto(kKeptReplicaCheckTimeout);
        continue;
      }
      checked.insert(check);
      AddMonitor(service, op, replica, check);
    }
    return checked;
  }

  // Stops the service's earlier jobs and hooks, so that two runs never overlap.
  StepSet StopEarlierJobs(const ServicePlan& service, const StepSet& prerequisites) {
    StepSet ended = prerequisites;
    for (const ReplicaOp* op : RetirementsOf(service)) {
      if (op->old->replica.role() != Replica::ROLE_SERVER && !HasEnded(*op->old))
        ended.merge(Retire(*op, prerequisites));
    }
    return ended;
  }

  uint32_t AddJob(const ServicePlan& service, const StepSet& prerequisites) {
    const ReplicaOp& op = *service.job;
    const v1::ServiceSpec& spec = *service.desired->spec;
    const bool hook = spec.mode() != v1::ServiceSpec::MODE_JOB;
    Replica replica =
        op.reused != nullptr ? op.reused->replica : NewReplica(service, op, scheduler_);
    replica.set_role(hook ? Replica::ROLE_HOOK : Replica::ROLE_JOB);
    const StepSet free = StopConflicting(service, op, prerequisites);
    const uint32_t index =
        AddRun(service, op, replica, hook ? free : AddPreStart(service, op, free));
    if (hook) {
      *LastStep().mutable_duration() = spec.pre_deploy().has_timeout()
                                           ? spec.pre_deploy().timeout()
                                           : ToProto(kDefaultHookTimeout);
    }
    return index;
  }

  uint32_t AddRun(const ServicePlan& service, const ReplicaOp& op, Replica replica,
                  const StepSet& after) {
    const v1::ServiceSpec& spec = *service.desired->spec;
    *replica.mutable_networks() = spec.networks();
    replica.set_internal(spec.internal());
    const uint32_t index = AddReplicaStep(Step::KIND_RUN_JOB, service, op, replica, after);
    if (LastStep().on_failure() == Step::ON_FAILURE_CONTINUE) LastStep().clear_on_failure();
    SetVolumes(*service.desired);
    return index;
  }

  // Adds the steps of `pre_start` that come before the container of `op`. A shared step runs with
  // the first such container, and the others wait for it. Returns `after` and those steps.
  StepSet AddPreStart(const ServicePlan& service, const ReplicaOp& op, StepSet after) {
    for (const uint32_t number : StepsBefore(service, op, desired_)) {
      const bool shared = service.shared_steps.contains(number);
      const auto [run, added] =
          pre_start_runs_.try_emplace({&service, number, shared ? 0 : op.slot});
      if (added) run->second = AddPreStartStep(service, op, number, after);
      after.insert(run->second);
    }
    return after;
  }

  uint32_t AddPreStartStep(const ServicePlan& service, const ReplicaOp& op, uint32_t number,
                           const StepSet& after) {
    const v1::Hook& step =
        service.desired->spec->container().pre_start(static_cast<int>(number) - 1);
    const std::optional<ReplicaOp> begun =
        step.per_replica() ? std::nullopt : service.shared_steps.at(number);
    Replica replica =
        NewReplica(service, op, scheduler_, absl::StrCat(op.slot, ".pre-start-", number));
    replica.set_role(Replica::ROLE_HOOK);
    replica.set_pre_start_step(number);
    if (!step.image().empty()) replica.set_image(step.image());
    const uint32_t index = begun ? AddRun(service, *begun, begun->old->replica, after)
                                 : AddRun(service, op, replica, after);
    if (step.has_timeout()) *LastStep().mutable_duration() = step.timeout();
    return index;
  }

  // Adds the steps that start a replica, monitor it and route traffic to it. A reused replica that
  // is still running is checked instead of started, and a stopped one gets a new generation.
  StartSteps StartAndRoute(const ServicePlan& service, const ReplicaOp& op, const StepSet& after) {
    Replica replica =
        op.reused != nullptr ? op.reused->replica : NewReplica(service, op, scheduler_);
    SetRoutes(*service.desired, replica);
    const bool running = replica.phase() == Replica::PHASE_DRAINING && !op.reused->suspended;
    if (op.reused != nullptr && !running) replica.set_life(replica.life() + 1);
    replica.clear_phase();
    replica.set_suspended(BeginsSuspended(*service.desired, op, scheduler_));
    replica.set_keep_trying(desired_.kind == DesiredState::kUndo || SkipsHealth() ||
                            replica.suspended() || OnFailure(service) == Step::ON_FAILURE_CONTINUE);
    SetStartTerms(*service.desired, desired_, scheduler_.state(), replica);

    const uint32_t ready =
        AddReplicaStep(running ? Step::KIND_CHECK : Step::KIND_START, service, op, replica,
                       AddPreStart(service, op, StopConflicting(service, op, after)));
    LastStep().set_no_wait(SkipsHealth());
    if (!running) starts_[&service].insert(ready);
    SetVolumes(*service.desired);
    const StepSet monitored = AddMonitor(service, op, replica, ready);
    return {{AddReplicaStep(Step::KIND_ROUTE, service, op, replica, {ready})}, monitored};
  }

  StepSet AddMonitor(const ServicePlan& service, const ReplicaOp& op, const Replica& replica,
                     uint32_t ready) {
    const Config config = desired_.RolloutConfigOf(*service.desired);
    // An undo monitors only on request, because the old revision has been monitored once already.
    if (SkipsHealth() || replica.suspended() ||
        (desired_.kind == DesiredState::kUndo && !config.has_monitor()))
      return {};
    const uint32_t index = AddReplicaStep(Step::KIND_MONITOR, service, op, replica, {ready});
    if (config.has_monitor()) *LastStep().mutable_duration() = config.monitor();
    return {index};
  }

  // Stops each outgoing replica that holds a port or data that `op` needs. Returns `after` together
  // with those stops.
  StepSet StopConflicting(const ServicePlan& service, const ReplicaOp& op, const StepSet& after) {
    StepSet free = after;
    for (auto [holder, end] = holders_.equal_range(op.machine->id); holder != end; ++holder) {
      if (Conflicts(*holder->second, service, op))
        free.merge(RetireWithDowntime(*holder->second, after));
    }
    if (!op.Starts() || !MustRunAlone(desired_, *service.desired)) return free;
    return Union(std::move(free), StopOtherContainers(service, after));
  }

  // Stops every other container of a singleton service, on whichever machine. Each stop must be
  // confirmed by its machine.
  StepSet StopOtherContainers(const ServicePlan& service, const StepSet& after) {
    StepSet stopped;
    for (const ReplicaOp* other : RetirementsOf(service)) {
      if (other->old->replica.role() != Replica::ROLE_SERVER || HasEnded(*other->old)) continue;
      stopped.merge(RetireWithDowntime(*other, after));
      result_.steps[stops_.at(other) - desired_.first_step].set_must_confirm(true);
    }
    return stopped;
  }

  // Returns whether the outgoing replica of `holder` must stop before `op` starts its container.
  bool Conflicts(const ReplicaOp& holder, const ServicePlan& service, const ReplicaOp& op) const {
    const v1::ServiceSpec& spec = *service.desired->spec;
    const ObservedReplica& old = *holder.old;
    const bool own = old.replica.service() == spec.name();
    // A hook runs beside the replicas that are serving.
    if (own && op.action == Change::ACTION_RUN && spec.mode() != v1::ServiceSpec::MODE_JOB &&
        old.replica.phase() == Replica::PHASE_ROUTED) {
      return false;
    }
    if (HoldsHostPortOf(old, spec, *op.machine)) return true;
    if (op.Starts() && JoinsSameNetwork(old.replica, op.joins) &&
        (own || desired_.services.at(old.replica.service()).spec == nullptr))
      return true;
    const std::string data = FirstSharedData(WritableDataOf(old), WritableDataOf(spec.container()));
    if (own) {
      if (desired_.RolloutConfigOf(*service.desired).order() == Config::ORDER_START_FIRST)
        return false;
      return holder.action == Change::ACTION_REMOVE &&
             (!data.empty() || (holder.slot == op.slot && HasSlotVolume(old)));
    }
    if (data.empty()) return false;
    // Two services may share a volume. But when a volume passes from one service to another, the
    // old writer stops first.
    const v1::ServiceSpec* next = desired_.services.at(old.replica.service()).spec;
    return next == nullptr || !WritableDataOf(next->container()).contains(data);
  }

  // Retires a replica before its replacement serves, and records the service as interrupted.
  StepSet RetireWithDowntime(const ReplicaOp& op, const StepSet& after) {
    const Replica& old = op.old->replica;
    if (!stops_.contains(&op) && old.phase() == Replica::PHASE_ROUTED && !op.old->suspended)
      result_.interrupted.insert(old.service());
    return Union(after, Retire(op, after, {}, /*downtime=*/true));
  }

  // Retires a replica that further replacements follow. If its machine has room, they need not wait
  // while it has streams open.
  StepSet RetireOverlapping(const ReplicaOp& op, const StepSet& after) {
    if (stops_.contains(&op) || !surge_.Admit(*op.old)) return Retire(op, after);
    const size_t unroute = result_.steps.size();
    StepSet stop = Retire(op, after);
    result_.steps[unroute].set_no_wait(true);
    overlapping_stops_.merge(StepSet(stop));
    return stop;
  }

  // Adds the steps that unroute and stop the old replica, and returns the stop. The unrouting waits
  // for `after`, and the stop also for `before_stop`. Only the first call for an operation adds
  // steps; later calls return the same stop.
  StepSet Retire(const ReplicaOp& op, StepSet after, const StepSet& before_stop = {},
                 bool downtime = false) {
    if (const auto found = stops_.find(&op); found != stops_.end()) return {found->second};
    if (MayHaveTraffic(op.old->replica)) {
      after = {AddOldReplicaStep(Step::KIND_UNROUTE, op, after)};
      *LastStep().mutable_duration() =
          ToProto(DrainTimeOf(*op.old, desired_, downtime && !covered_.contains(&op)));
    }
    stops_[&op] = AddOldReplicaStep(Step::KIND_STOP, op, Union(after, before_stop));
    LastStep().set_no_wait(!downtime && MayStopInBackground(*op.old));
    *LastStep().mutable_duration() = ToProto(StopGracePeriod(*op.old->container));
    return {stops_[&op]};
  }

  // Adds the commit, or in an undo the settle step, and after it the removals of old containers.
  void AddCommitAndRemovals(const std::vector<ServicePlan>& services) {
    std::vector<bool> awaited(result_.steps.size());
    for (const Step& step : result_.steps) {
      for (const uint32_t earlier : step.after()) awaited[earlier - desired_.first_step] = true;
    }
    StepSet last;
    for (size_t index = 0; index < awaited.size(); ++index) {
      if (!awaited[index]) last.insert(last.end(), desired_.first_step + index);
    }
    const bool undo = desired_.kind == DesiredState::kUndo;
    const uint32_t end = AddStep(
        undo ? Step::KIND_SETTLE : Step::KIND_COMMIT, nullptr,
        absl::StrCat("revision ", undo || desired_.IsRelocation() ? scheduler_.state().revision
                                                                  : desired_.revision),
        Union(std::move(last), overlapping_stops_));
    for (const ServicePlan& service : services) {
      for (const ReplicaOp* op : RetirementsOf(service)) {
        if (KeepsContainer(op->old->replica, service)) continue;
        AddOldReplicaStep(Step::KIND_REMOVE, *op, {end});
        LastStep().set_no_wait(!HasEnded(*op->old) && MayStopInBackground(*op->old) &&
                               !op->machine->evicted);
      }
    }
    RemovePreStartRuns(end);
  }

  // Removes the containers of the steps of `pre_start`, which have all succeeded by step `end`.
  void RemovePreStartRuns(uint32_t end) {
    std::set<uint32_t> runs;
    for (const auto& [key, index] : pre_start_runs_) runs.insert(index);
    for (const uint32_t index : runs) {
      const Step run = result_.steps[index - desired_.first_step];
      AddStep(Step::KIND_REMOVE, nullptr, "it has run", {end});
      LastStep().set_machine_id(run.machine_id());
      LastStep().set_machine(run.machine());
      *LastStep().mutable_replica() = run.replica();
    }
  }

  // Returns whether a retired replica's container is kept after the commit. A job's container is
  // the record that the job ran, and a failed replica's container has its output.
  bool KeepsContainer(const Replica& replica, const ServicePlan& service) const {
    if (service.desired->spec == nullptr) return false;
    if (replica.name() == options_.keep_replica) return true;
    if (replica.role() == Replica::ROLE_SERVER || replica.pre_start_step() != 0) return false;
    return replica.revision() == service.desired->revision ||
           (replica.role() == Replica::ROLE_JOB && desired_.kind == DesiredState::kUpdate &&
            !service.job && service.desired->spec->mode() == v1::ServiceSpec::MODE_JOB);
  }

  void SetVolumes(const DesiredService& service) {
    for (const std::string& volume : NamedVolumes(service.spec->container()))
      LastStep().add_volumes(volume);
    ListExistingVolumes(service, scheduler_.state(), LastStep());
  }

  bool SkipsHealth() const { return desired_.skip_health && desired_.kind != DesiredState::kUndo; }

  Step::OnFailure OnFailure(const ServicePlan& service) const {
    switch (desired_.RolloutConfigOf(*service.desired).failure_action()) {
      case Config::FAILURE_ACTION_PAUSE:
        return Step::ON_FAILURE_PAUSE;
      case Config::FAILURE_ACTION_CONTINUE:
        return Step::ON_FAILURE_CONTINUE;
      default:
        return Step::ON_FAILURE_UNDO;
    }
  }

  // Returns `steps` without those that another of them directly waits for.
  StepSet WithoutImplied(const StepSet& steps) const {
    std::vector<uint32_t> implied;
    for (const uint32_t index : steps) {
      const auto& after = result_.steps[index - desired_.first_step].after();
      implied.insert(implied.end(), after.begin(), after.end());
    }
    std::ranges::sort(implied);
    StepSet ends;
    std::ranges::set_difference(steps, implied, std::inserter(ends, ends.end()));
    return ends;
  }

  uint32_t AddReplicaStep(Step::Kind kind, const ServicePlan& service, const ReplicaOp& op,
                          const Replica& replica, const StepSet& after) {
    const uint32_t index = AddStep(kind, op.machine, op.reason, after);
    *LastStep().mutable_replica() = replica;
    LastStep().set_on_failure(OnFailure(service));
    return index;
  }

  uint32_t AddOldReplicaStep(Step::Kind kind, const ReplicaOp& op, const StepSet& after) {
    const uint32_t index = AddStep(kind, &scheduler_.MachineOf(*op.old), op.reason, after);
    *LastStep().mutable_replica() = op.old->replica;
    return index;
  }

  uint32_t AddStep(Step::Kind kind, const ObservedMachine* machine, const std::string& reason,
                   const StepSet& after) {
    Step& step = result_.steps.emplace_back();
    step.set_kind(kind);
    step.mutable_after()->Add(after.begin(), after.end());
    step.set_reason(reason);
    if (machine != nullptr) {
      step.set_machine_id(machine->id);
      step.set_machine(machine->name);
      step.set_machine_absent(!machine->available());
    }
    return desired_.first_step + result_.steps.size() - 1;
  }

  Step& LastStep() { return result_.steps.back(); }

  const Scheduler& scheduler_;
  const DesiredState& desired_;
  const StepOptions& options_;
  // The pairs of machine id and image that have a fetch step.
  std::set<std::pair<std::string, std::string>> fetched_;
  StepSet fetches_;
  // The outgoing replicas that hold ports or data which a new replica may need, by machine id.
  std::multimap<std::string, const ReplicaOp*> holders_;
  // The start steps of each service so far.
  std::map<const ServicePlan*, StepSet> starts_;
  // The stop step of each operation that has one so far.
  std::map<const ReplicaOp*, uint32_t> stops_;
  // The runs of `pre_start`, by service, number and slot. A shared step has the slot zero.
  std::map<std::tuple<const ServicePlan*, uint32_t, uint32_t>, uint32_t> pre_start_runs_;
  SurgeBudget surge_;
  // The stops that later steps may overtake, and that the commit therefore names itself.
  StepSet overlapping_stops_;
  // The retirements during which another replica of the service serves, so that nothing is held.
  std::set<const ReplicaOp*> covered_;
  StepGraph result_;
};

}  // namespace

StepGraph MakeSteps(const std::vector<ServicePlan>& services, const Scheduler& scheduler,
                    const StepOptions& options) {
  return StepGraphBuilder(scheduler, options).Build(services);
}

}  // namespace uc::plan
