#include "machine/deploy/plan/steps.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/outgoing.h"
#include "machine/deploy/plan/precedence.h"
#include "machine/deploy/plan/singleton.h"
#include "machine/deploy/plan/suspension.h"
#include "proto/convert.h"
#include "resolver/traits.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using Config = v1::RolloutConfig;
using Replica = v1::Replica;
using Step = v1::Step;
// The indexes of some steps, usually those that a further step is to wait for.
using After = std::set<uint32_t>;
// The replacements of a batch happen at the same time. The batches of a lane happen one after
// another, and different lanes run in parallel.
using Group = std::vector<const Move*>;
using Lane = std::vector<Group>;

// How long an undo waits for an old replica that the rollout never stopped to be ready. The wait is
// short: such a replica was probably not ready before either, and a deploy with the fix may be
// waiting for the project's lock.
constexpr absl::Duration kUntouchedPatience = absl::Seconds(15);
// With more fetches than this, one wait step stands for them all. Otherwise the plan would grow
// with replicas times machines.
constexpr size_t kMaxFetchesNamed = 16;

After Join(After first, const After& second) {
  first.insert(second.begin(), second.end());
  return first;
}

// Divides the service's replacements into lanes. By default each machine has its own lane.
// Replacements that stop first, or that `config` paces, share one lane.
std::vector<Lane> MakeLanes(const ServiceMoves& service, const Config& config) {
  Group replacements;
  for (const Move& move : service.moves) {
    if (move.action == Change::ACTION_REPLACE) replacements.push_back(&move);
  }
  // Replicas that are down go first: replacing one costs no capacity, and may gain some.
  std::stable_partition(replacements.begin(), replacements.end(), [](const Move* move) {
    return move->old->state != v1::ReplicaStatus::STATE_RUNNING;
  });
  const bool paced = config.has_parallelism() || FromProto(config.delay()) > absl::ZeroDuration();
  const size_t width = config.has_parallelism() ? config.parallelism() : 1;
  // The null key holds the lane that all machines share.
  std::map<const ObservedMachine*, Lane> by_machine;
  for (const Move* move : replacements) {
    Lane& lane = by_machine[paced || move->stop_first ? nullptr : move->machine];
    if (lane.empty() || lane.back().size() == width) lane.emplace_back();
    lane.back().push_back(move);
  }
  std::vector<Lane> lanes;
  lanes.reserve(by_machine.size());
  for (auto& [machine, lane] : by_machine) lanes.push_back(std::move(lane));
  return lanes;
}

// Builds the graph of one stage. Most methods append steps, take the set of steps that the new ones
// must wait for, and return the set that later steps should wait for. An object is good for one
// call of Build.
class Graph {
 public:
  Graph(const Fleet& fleet, const StepOptions& options)
      : fleet_(fleet), aim_(fleet.aim()), options_(options) {}

  Steps Build(const std::vector<ServiceMoves>& services) {
    for (const ServiceMoves& service : services) Survey(service);
    if (fetches_.size() > kMaxFetchesNamed)
      fetches_ = {Add(Step::KIND_WAIT, nullptr, "until every machine has its images", fetches_)};
    std::map<const ServiceMoves*, After> ends;
    for (const Turn& turn : OrderTurns(services, aim_, fleet_.state())) {
      After gate = fetches_;
      for (const ServiceMoves* other : turn.after) gate = Join(std::move(gate), ends[other]);
      After handed_over;
      for (const ServiceMoves* other : turn.heirs)
        handed_over = Join(std::move(handed_over), ends[other]);
      ends[turn.service] = Roll(*turn.service, Trim(gate), handed_over);
    }
    if (options_.conclude) Conclude(services);
    return std::move(result_);
  }

 private:
  struct Launched {
    // The steps after which the new replica gets traffic.
    After routed;
    // The steps after which the new replica has passed its monitor period.
    After watched;
  };

  // Adds the service's image fetches, and enters its outgoing replicas in `holders_`.
  void Survey(const ServiceMoves& service) {
    if (service.job && service.job->spare == nullptr) Fetch(service, *service.job->machine);
    for (const Move& move : service.moves) {
      if (move.Starts() && move.spare == nullptr) Fetch(service, *move.machine);
    }
    for (const std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
      for (const Move& move : *moves) {
        if (move.Retires() && !HasEnded(*move.old) && HoldsAnything(*move.old))
          holders_.emplace(move.old->replica.machine_id(), &move);
      }
    }
  }

  void Fetch(const ServiceMoves& service, const ObservedMachine& machine) {
    const v1::ServiceSpec& spec = *service.aim->spec;
    if (!fetched_.emplace(machine.id, spec.container().image()).second) return;
    fetches_.insert(Add(Step::KIND_FETCH_IMAGE, &machine, "for " + spec.name(), {}));
    Last().set_image(spec.container().image());
    Last().set_pull_policy(FetchPolicy(spec));
  }

  // Adds all steps of one service, up to the commit. No old route is taken away before the steps in
  // `takeover`, after which other services serve this one's sites. Returns the steps that services
  // later in the order wait for.
  After Roll(const ServiceMoves& service, After gate, const After& handed_over) {
    if (service.job) gate = {RunJob(service, EndEarlierJobs(service, gate))};
    After serving = Verify(service, gate);
    for (const Move& move : service.moves) {
      if (move.action == Change::ACTION_ADD) {
        serving = Join(std::move(serving), Launch(service, move, gate).routed);
      } else if (move.action == Change::ACTION_REROUTE) {
        serving.insert(Add(Step::KIND_ROUTE, move.machine, move.reason, Join(gate, handed_over)));
        SetRoutes(*service.aim, *Last().mutable_replica() = move.old->replica);
      }
    }
    const After added = serving;
    for (const Lane& lane : MakeLanes(service, aim_.ConfigOf(*service.aim))) {
      const bool dips = lane.front().front()->stop_first;
      serving = Join(std::move(serving),
                     RollLane(service, lane, dips ? Join(gate, added) : gate, handed_over));
    }
    serving = Trim(Join(serving, gate));
    After gone;
    for (const std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
      for (const Move& move : *moves) {
        if (move.action != Change::ACTION_REMOVE || HasEnded(*move.old)) continue;
        // In an undo, a replica that has no traffic can stop at once.
        const bool idle = aim_.kind == Aim::kUndo && !MayHaveTraffic(move.old->replica);
        gone = Join(std::move(gone), Retire(move, idle ? After() : Join(serving, handed_over)));
      }
    }
    return service.aim->spec == nullptr ? Trim(Join(serving, gone)) : serving;
  }

  // Adds the replacements of one lane. Returns the steps after which its new replicas serve.
  After RollLane(const ServiceMoves& service, const Lane& lane, After after,
                 const After& handed_over) {
    const absl::Duration delay = FromProto(aim_.ConfigOf(*service.aim).delay());
    After serving;
    for (const Group& group : lane) {
      if (&group != &lane.front() && delay > absl::ZeroDuration()) {
        after = {Add(Step::KIND_WAIT, nullptr, "between replicas of " + service.aim->name, after)};
        *Last().mutable_duration() = ToProto(delay);
      }
      After done;
      serving.clear();
      for (const Move* move : group) {
        const Launched launched =
            Launch(service, *move, move->stop_first ? Interrupt(*move, after) : after);
        // The last old replica keeps running until the new one has passed its monitor period, so
        // that it can take the traffic back at once if the new one fails.
        const After stopped = Retire(*move, Join(launched.routed, handed_over),
                                     &group == &lane.back() ? launched.watched : After());
        done = Join(std::move(done), Join(launched.routed, stopped));
        serving = Join(std::move(serving), launched.routed);
      }
      after = Trim(done);
    }
    return serving;
  }

  // In a later stage, adds a readiness check for the replicas that the stage keeps. Returns the
  // checks that the service's stop-first replacements and its removals wait for.
  After Verify(const ServiceMoves& service, const After& gate) {
    After checked;
    if (aim_.kind == Aim::kUpdate || aim_.Relocates() || !options_.conclude || SkipsHealth())
      return checked;
    for (const Move& move : service.kept) {
      const Replica& replica = move.old->replica;
      if (!move.machine->absence.empty() || move.old->suspended ||
          (aim_.kind == Aim::kResume && move.old->committed))
        continue;
      const uint32_t check = AddFor(Step::KIND_CHECK, service, move, replica, gate);
      Last().set_reason(aim_.kind == Aim::kUndo ? "undoing" : "trying again");
      if (aim_.kind == Aim::kUndo) {
        *Last().mutable_duration() = ToProto(kUntouchedPatience);
        continue;
      }
      checked.insert(check);
      Monitor(service, move, replica, check);
    }
    return checked;
  }

  // Stops the service's earlier jobs and hooks, so that two runs never overlap.
  After EndEarlierJobs(const ServiceMoves& service, const After& gate) {
    After ended = gate;
    for (const std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
      for (const Move& move : *moves) {
        if (move.Retires() && move.old->replica.role() != Replica::ROLE_SERVER &&
            !HasEnded(*move.old))
          ended = Join(std::move(ended), Retire(move, gate));
      }
    }
    return ended;
  }

  uint32_t RunJob(const ServiceMoves& service, const After& gate) {
    const Move& move = *service.job;
    const v1::ServiceSpec& spec = *service.aim->spec;
    const bool hook = spec.mode() != v1::ServiceSpec::MODE_JOB;
    Replica replica = move.spare != nullptr ? move.spare->replica : NewReplica(service, move);
    replica.set_role(hook ? Replica::ROLE_HOOK : Replica::ROLE_JOB);
    *replica.mutable_networks() = spec.networks();
    replica.set_internal(spec.internal());
    const uint32_t index =
        AddFor(Step::KIND_RUN_JOB, service, move, replica, MakeRoom(service, move, gate));
    if (Last().on_failure() == Step::ON_FAILURE_CONTINUE) Last().clear_on_failure();
    SetVolumes(spec);
    if (hook) {
      *Last().mutable_duration() = spec.pre_deploy().has_timeout() ? spec.pre_deploy().timeout()
                                                                   : ToProto(kDefaultHookTimeout);
    }
    return index;
  }

  // Adds the steps that start a replica, monitor it and route traffic to it. A reused replica that
  // is still running is checked instead of started, and a stopped one gets a new generation.
  Launched Launch(const ServiceMoves& service, const Move& move, const After& after) {
    Replica replica = move.spare != nullptr ? move.spare->replica : NewReplica(service, move);
    SetRoutes(*service.aim, replica);
    const bool running = replica.phase() == Replica::PHASE_DRAINING && !move.spare->suspended;
    if (move.spare != nullptr && !running) replica.set_life(replica.life() + 1);
    replica.clear_phase();
    replica.set_suspended(BeginsSuspended(*service.aim, move, fleet_));
    replica.set_keep_trying(aim_.kind == Aim::kUndo || SkipsHealth() || replica.suspended() ||
                            OnFailure(service) == Step::ON_FAILURE_CONTINUE);

    const uint32_t ready = AddFor(running ? Step::KIND_CHECK : Step::KIND_START, service, move,
                                  replica, MakeRoom(service, move, after));
    Last().set_no_wait(SkipsHealth());
    SetVolumes(*service.aim->spec);
    const After watched = Monitor(service, move, replica, ready);
    return {{AddFor(Step::KIND_ROUTE, service, move, replica, {ready})}, watched};
  }

  After Monitor(const ServiceMoves& service, const Move& move, const Replica& replica,
                uint32_t ready) {
    const Config config = aim_.ConfigOf(*service.aim);
    // An undo monitors only on request, because the old revision has been monitored once already.
    if (SkipsHealth() || replica.suspended() || (aim_.kind == Aim::kUndo && !config.has_monitor()))
      return {};
    const uint32_t index = AddFor(Step::KIND_MONITOR, service, move, replica, {ready});
    if (config.has_monitor()) *Last().mutable_duration() = config.monitor();
    return {index};
  }

  // Stops each outgoing replica that holds a port or data that `op` needs. Returns `after` together
  // with those stops.
  After MakeRoom(const ServiceMoves& service, const Move& move, const After& after) {
    After free = after;
    for (auto [holder, end] = holders_.equal_range(move.machine->id); holder != end; ++holder) {
      if (IsInTheWay(*holder->second, service, move))
        free = Join(std::move(free), Interrupt(*holder->second, after));
    }
    if (!move.Starts() || !MustRunAlone(aim_, *service.aim)) return free;
    return Join(std::move(free), StopTwins(service, after));
  }

  // Stops every other container of a singleton service, on whichever machine. Each stop must be
  // confirmed by its machine.
  After StopTwins(const ServiceMoves& service, const After& after) {
    After stopped;
    for (const std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
      for (const Move& twin : *moves) {
        if (!twin.Retires() || twin.old->replica.role() != Replica::ROLE_SERVER ||
            HasEnded(*twin.old)) {
          continue;
        }
        stopped = Join(std::move(stopped), Interrupt(twin, after));
        result_.steps[stops_.at(&twin) - aim_.first_step].set_must_confirm(true);
      }
    }
    return stopped;
  }

  // Returns whether the outgoing replica of `holder` must stop before `op` starts its container.
  bool IsInTheWay(const Move& holder, const ServiceMoves& service, const Move& move) const {
    const v1::ServiceSpec& spec = *service.aim->spec;
    const ObservedReplica& old = *holder.old;
    const bool own = old.replica.service() == spec.name();
    // A hook runs beside the replicas that are serving.
    if (own && move.action == Change::ACTION_RUN && spec.mode() != v1::ServiceSpec::MODE_JOB &&
        old.replica.phase() == Replica::PHASE_ROUTED) {
      return false;
    }
    if (HoldsHostPortOf(old, spec, *move.machine)) return true;
    const std::string data = SharedData(DataOf(old), DataOf(spec.container()));
    if (own) {
      if (aim_.ConfigOf(*service.aim).order() == Config::ORDER_START_FIRST) return false;
      return holder.action == Change::ACTION_REMOVE &&
             (!data.empty() || (holder.slot == move.slot && HasSlotVolume(old)));
    }
    if (data.empty()) return false;
    // Two services may share a volume. But when a volume passes from one service to another, the
    // old writer stops first.
    const v1::ServiceSpec* next = aim_.services.at(old.replica.service()).spec;
    return next == nullptr || !DataOf(next->container()).contains(data);
  }

  // Retires a replica before its replacement serves, and records the service as interrupted.
  After Interrupt(const Move& move, const After& after) {
    const Replica& old = move.old->replica;
    if (!stops_.contains(&move) && old.phase() == Replica::PHASE_ROUTED && !move.old->suspended)
      result_.interrupted.insert(old.service());
    return Join(after, Retire(move, after, {}, /*may_linger=*/false));
  }

  static bool MayHaveTraffic(const Replica& replica) {
    return replica.phase() == Replica::PHASE_ROUTED || replica.phase() == Replica::PHASE_DRAINING;
  }

  // Adds the steps that unroute and stop the old replica, and returns the stop. The unrouting waits
  // for `after`, and the stop also for `before_stop`. Only the first call for an operation adds
  // steps; later calls return the same stop.
  After Retire(const Move& move, After after, const After& before_stop = {},
               bool may_linger = true) {
    if (const auto found = stops_.find(&move); found != stops_.end()) return {found->second};
    if (MayHaveTraffic(move.old->replica)) after = {AddForOld(Step::KIND_UNROUTE, move, after)};
    stops_[&move] = AddForOld(Step::KIND_STOP, move, Join(after, before_stop));
    Last().set_no_wait(may_linger && MayLinger(*move.old));
    *Last().mutable_duration() = ToProto(StopGracePeriod(*move.old->container));
    return {stops_[&move]};
  }

  // Adds the commit, or in an undo the settle step, and after it the removals of old containers.
  void Conclude(const std::vector<ServiceMoves>& services) {
    After all;
    for (size_t index = 0; index < result_.steps.size(); ++index)
      all.insert(aim_.first_step + index);
    const bool undo = aim_.kind == Aim::kUndo;
    const uint32_t end =
        Add(undo ? Step::KIND_SETTLE : Step::KIND_COMMIT, nullptr,
            absl::StrCat("revision ",
                         undo || aim_.Relocates() ? fleet_.state().revision : aim_.revision),
            Trim(all));
    for (const ServiceMoves& service : services) {
      for (const std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
        for (const Move& move : *moves) {
          if (!move.Retires() || Outlasts(move.old->replica, service)) continue;
          AddForOld(Step::KIND_REMOVE, move, {end});
          Last().set_no_wait(!HasEnded(*move.old) && MayLinger(*move.old) &&
                             !move.machine->evicted);
        }
      }
    }
  }

  // Returns whether a retired replica's container is kept after the commit. A job's container is
  // the record that the job ran, and a failed replica's container has its output.
  bool Outlasts(const Replica& replica, const ServiceMoves& service) const {
    if (service.aim->spec == nullptr) return false;
    if (replica.name() == options_.keep) return true;
    if (replica.role() == Replica::ROLE_SERVER) return false;
    return replica.revision() == service.aim->revision ||
           (replica.role() == Replica::ROLE_JOB && aim_.kind == Aim::kUpdate && !service.job &&
            service.aim->spec->mode() == v1::ServiceSpec::MODE_JOB);
  }

  Replica NewReplica(const ServiceMoves& service, const Move& move) const {
    const ServiceAim& aim = *service.aim;
    const bool hook =
        move.action == Change::ACTION_RUN && aim.spec->mode() != v1::ServiceSpec::MODE_JOB;
    Replica replica;
    replica.set_name(absl::StrCat(aim_.project, ".", aim.name, ".",
                                  hook ? "hook" : absl::StrCat(move.slot), ".r", aim.revision));
    const auto namesake = [&](const ObservedReplica& other) {
      return other.replica.name() == replica.name();
    };
    // A suffix keeps the name unique where this revision may have filled the slot before.
    if (aim_.kind == Aim::kUndo ||
        (aim_.kind == Aim::kResume &&
         std::ranges::any_of(ReplicasOf(fleet_.state(), aim.name), namesake))) {
      absl::StrAppend(replica.mutable_name(), "-", aim_.revision, "-", aim_.first_step);
    } else if (aim_.Relocates()) {
      absl::StrAppend(replica.mutable_name(), "-", aim_.revision);
    }
    replica.set_project(aim_.project);
    replica.set_service(aim.name);
    replica.set_slot(move.slot);
    replica.set_revision(aim.revision);
    replica.set_machine_id(move.machine->id);
    replica.set_image(aim.spec->container().image());
    return replica;
  }

  static void SetRoutes(const ServiceAim& service, Replica& replica) {
    const v1::ServiceSpec& spec = *service.spec;
    *replica.mutable_ports() = spec.ports();
    *replica.mutable_aliases() = spec.aliases();
    *replica.mutable_networks() = spec.networks();
    replica.set_internal(spec.internal());
    replica.set_snippet_revision(spec.caddyfile().empty() ? 0 : service.revision);
  }

  void SetVolumes(const v1::ServiceSpec& spec) {
    for (const std::string& volume : NamedVolumes(spec.container())) Last().add_volumes(volume);
  }

  bool SkipsHealth() const { return aim_.skip_health && aim_.kind != Aim::kUndo; }

  Step::OnFailure OnFailure(const ServiceMoves& service) const {
    switch (aim_.ConfigOf(*service.aim).failure_action()) {
      case Config::FAILURE_ACTION_PAUSE:
        return Step::ON_FAILURE_PAUSE;
      case Config::FAILURE_ACTION_CONTINUE:
        return Step::ON_FAILURE_CONTINUE;
      default:
        return Step::ON_FAILURE_UNDO;
    }
  }

  // Returns `steps` without those that another of them directly waits for.
  After Trim(const After& steps) const {
    After ends = steps;
    for (const uint32_t index : steps) {
      for (const uint32_t earlier : result_.steps[index - aim_.first_step].after())
        ends.erase(earlier);
    }
    return ends;
  }

  uint32_t AddFor(Step::Kind kind, const ServiceMoves& service, const Move& move,
                  const Replica& replica, const After& after) {
    const uint32_t index = Add(kind, move.machine, move.reason, after);
    *Last().mutable_replica() = replica;
    Last().set_on_failure(OnFailure(service));
    return index;
  }

  uint32_t AddForOld(Step::Kind kind, const Move& move, const After& after) {
    const uint32_t index = Add(kind, &fleet_.MachineOf(*move.old), move.reason, after);
    *Last().mutable_replica() = move.old->replica;
    return index;
  }

  uint32_t Add(Step::Kind kind, const ObservedMachine* machine, const std::string& reason,
               const After& after) {
    Step& step = result_.steps.emplace_back();
    step.set_kind(kind);
    step.mutable_after()->Add(after.begin(), after.end());
    step.set_reason(reason);
    if (machine != nullptr) {
      step.set_machine_id(machine->id);
      step.set_machine(machine->name);
      step.set_machine_absent(!machine->absence.empty());
    }
    return aim_.first_step + result_.steps.size() - 1;
  }

  Step& Last() { return result_.steps.back(); }

  const Fleet& fleet_;
  const Aim& aim_;
  const StepOptions& options_;
  // The pairs of machine id and image that have a fetch step.
  std::set<std::pair<std::string, std::string>> fetched_;
  After fetches_;
  // The outgoing replicas that hold ports or data which a new replica may need, by machine id.
  std::multimap<std::string, const Move*> holders_;
  // The stop step of each operation that has one so far.
  std::map<const Move*, uint32_t> stops_;
  Steps result_;
};

}  // namespace

Steps MakeSteps(const std::vector<ServiceMoves>& services, const Fleet& fleet,
                const StepOptions& options) {
  return Graph(fleet, options).Build(services);
}

}  // namespace uc
