#include "machine/deploy/plan/joined_steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "resolver/joins.h"

namespace uc::plan {
namespace {

// The graph of a stage's steps, to which edges can be added in any direction. A step is named by
// its position in the list.
class EditableGraph {
 public:
  using Positions = std::set<size_t>;

  EditableGraph(std::vector<v1::Step>& steps, uint32_t first_step)
      : steps_(steps),
        first_step_(first_step),
        after_(steps.size()),
        after_started_(steps.size()),
        begins_with_(steps.size()) {
    for (size_t step = 0; step < steps.size(); ++step) {
      for (const uint32_t earlier : steps[step].after()) after_[step].insert(earlier - first_step);
      for (const uint32_t earlier : steps[step].after_started())
        after_started_[step].insert(earlier - first_step);
      by_replica_[{steps[step].replica().name(), steps[step].kind()}] = step;
    }
  }

  std::optional<size_t> Find(const std::string& replica, v1::Step::Kind kind) const {
    const auto found = by_replica_.find({replica, kind});
    return found == by_replica_.end() ? std::nullopt : std::optional(found->second);
  }

  // Returns the steps that `step` directly waits for.
  Positions After(std::optional<size_t> step) const { return step ? after_[*step] : Positions(); }

  // Makes `step`, if there is one, wait for each of `earlier` that does not wait for it.
  void Wait(std::optional<size_t> step, const Positions& earlier) {
    if (!step) return;
    for (const size_t other : earlier) {
      if (!after_[*step].contains(other) && !Reaches(other, *step)) after_[*step].insert(other);
    }
  }

  // Makes `step`, if there is one, wait for the containers whose start `other` waits for.
  void WaitForSameStarts(std::optional<size_t> step, size_t other) {
    if (!step) return;
    for (const size_t start : after_started_[other]) {
      if (!Reaches(start, *step)) after_started_[*step].insert(start);
    }
  }

  // Records that `step` cannot end before `other` has begun. It then waits for all that `other`
  // waits for, now or later, and `other` is never made to wait for it.
  void BeginTogether(size_t step, size_t other) {
    if (!Reaches(other, step)) begins_with_[step].insert(other);
  }

  // Writes the steps back, each after those that it waits for, and otherwise in their old order.
  void Sort() {
    for (size_t step = 0; step < steps_.size(); ++step) InheritWaits(step);
    std::vector<std::vector<size_t>> dependants(steps_.size());
    std::vector<size_t> waiting(steps_.size());
    Positions ready;
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (const Positions* edges : {&after_[step], &after_started_[step]}) {
        for (const size_t earlier : *edges) dependants[earlier].push_back(step);
        waiting[step] += edges->size();
      }
      if (waiting[step] == 0) ready.insert(step);
    }
    std::vector<uint32_t> indexes(steps_.size());
    const auto renumber = [&](const Positions& edges, auto& field) {
      field.Clear();
      for (const size_t earlier : edges) field.Add(indexes[earlier]);
      std::sort(field.begin(), field.end());
    };
    std::vector<v1::Step> sorted;
    while (!ready.empty()) {
      const size_t step = ready.extract(ready.begin()).value();
      indexes[step] = first_step_ + sorted.size();
      v1::Step& moved = sorted.emplace_back(std::move(steps_[step]));
      renumber(after_[step], *moved.mutable_after());
      renumber(after_started_[step], *moved.mutable_after_started());
      for (const size_t later : dependants[step]) {
        if (--waiting[later] == 0) ready.insert(later);
      }
    }
    steps_ = std::move(sorted);
  }

 private:
  // Returns whether `from` is `to`, or waits for it directly or through other steps.
  bool Reaches(size_t from, size_t to) const {
    std::vector<bool> seen(after_.size());
    for (std::vector<size_t> open = {from}; !open.empty();) {
      const size_t step = open.back();
      open.pop_back();
      if (step == to) return true;
      if (seen[step]) continue;
      seen[step] = true;
      for (const Positions* edges : {&after_[step], &after_started_[step], &begins_with_[step]})
        open.insert(open.end(), edges->begin(), edges->end());
    }
    return false;
  }

  void InheritWaits(size_t step) {
    for (Positions open = begins_with_[step]; !open.empty();) {
      const size_t other = open.extract(open.begin()).value();
      after_[step].insert(after_[other].begin(), after_[other].end());
      after_started_[step].insert(after_started_[other].begin(), after_started_[other].end());
      open.insert(begins_with_[other].begin(), begins_with_[other].end());
    }
  }

  std::vector<v1::Step>& steps_;
  const uint32_t first_step_;
  std::vector<Positions> after_;
  std::vector<Positions> after_started_;
  std::vector<Positions> begins_with_;
  std::map<std::pair<std::string, v1::Step::Kind>, size_t> by_replica_;
};

// One step of a joiner, with one owner whose namespace it shares.
struct JoinerStep {
  size_t position;
  const v1::Step* step;
  const v1::Join* join;
};

// Carries out one call of OrderJoinedSteps. The edges that matter most are added first, so that a
// cycle costs one of the others.
class JoinedStepOrder {
 public:
  JoinedStepOrder(const Scheduler& scheduler, std::vector<v1::Step>& steps)
      : specs_(scheduler.ties().specs()),
        steps_(steps),
        graph_(steps, scheduler.desired().first_step) {
    for (size_t position = 0; position < steps.size(); ++position) {
      const v1::Step& step = steps[position];
      for (const v1::Join& join : step.replica().joins()) {
        if (!SharesNamespace(join)) continue;
        const JoinerStep found = {position, &step, &join};
        if (step.kind() == Step::KIND_STOP) stops_.push_back(found);
        if (step.kind() == Step::KIND_START || step.kind() == Step::KIND_CHECK ||
            step.kind() == Step::KIND_RUN_JOB)
          starts_.push_back(found);
      }
    }
  }

  void Run() {
    for (const JoinerStep& start : starts_) StartWithOwner(start);
    for (const JoinerStep& stop : stops_)
      graph_.Wait(graph_.Find(stop.join->replica(), Step::KIND_STOP), {stop.position});
    for (const JoinerStep& start : starts_) RouteOwnerAfter(start);
    // The second pass carries the edges along a chain of joiners.
    for (int pass = 0; pass < 2; ++pass) {
      for (const JoinerStep& stop : stops_) RetireWithOwner(stop);
    }
    for (const JoinerStep& start : starts_) HoldOwnerFor(start);
    graph_.Sort();
  }

 private:
  using Step = v1::Step;

  bool AwaitsHealth(const JoinerStep& start) const {
    const auto spec = specs_.find(start.step->replica().service());
    return spec != specs_.end() && AwaitsHealthOf(*spec->second, start.join->service());
  }

  // Returns the steps after which the replica is ready, if this stage routes it.
  EditableGraph::Positions Readiness(const std::string& replica) const {
    for (const Step::Kind kind : {Step::KIND_CHECK, Step::KIND_START}) {
      if (const std::optional<size_t> step = graph_.Find(replica, kind)) return {*step};
    }
    return {};
  }

  void StartWithOwner(const JoinerStep& start) {
    const std::string& owner = start.join->replica();
    const std::optional<size_t> owner_start = graph_.Find(owner, Step::KIND_START);
    if (owner_start) graph_.BeginTogether(start.position, *owner_start);
    // A joiner that is only checked is started by its machine, so its owner does not wait for it.
    const bool checked = start.step->kind() == Step::KIND_CHECK && owner_start.has_value();
    if (checked || AwaitsHealth(start)) graph_.Wait(start.position, Readiness(owner));
    if (owner_start && start.step->kind() == Step::KIND_START)
      owner_starts_.emplace(SlotOf(start), *owner_start);
  }

  void RouteOwnerAfter(const JoinerStep& start) {
    if (start.step->kind() == Step::KIND_RUN_JOB) return;
    graph_.Wait(graph_.Find(start.join->replica(), Step::KIND_ROUTE), {start.position});
  }

  void RetireWithOwner(const JoinerStep& stop) {
    const std::optional<size_t> owner_stop = graph_.Find(stop.join->replica(), Step::KIND_STOP);
    const std::optional<size_t> owner = graph_.Find(stop.join->replica(), Step::KIND_UNROUTE);
    const std::optional<size_t> own = graph_.Find(stop.step->replica().name(), Step::KIND_UNROUTE);
    graph_.Wait(stop.position, graph_.After(owner_stop));
    graph_.Wait(own, graph_.After(owner));
    graph_.Wait(owner, graph_.After(own));
    // A joiner that stops first stays up until the new owner of its slot is about to start.
    for (auto [start, end] = owner_starts_.equal_range(SlotOf(stop)); start != end; ++start)
      graph_.Wait(own ? own : stop.position, graph_.After(start->second));
    if (!owner_stop) return;
    // Nothing may overtake these steps, or the owner would stop under its joiner.
    for (const std::optional<size_t> step : {owner, own, std::optional(stop.position)}) {
      if (step) steps_[*step].set_no_wait(false);
    }
  }

  // The owner's time to become ready must not run out while its joiner waits for something else.
  void HoldOwnerFor(const JoinerStep& start) {
    if (start.step->kind() != Step::KIND_START || !start.join->network() || AwaitsHealth(start))
      return;
    const std::optional<size_t> owner = graph_.Find(start.join->replica(), Step::KIND_START);
    graph_.Wait(owner, graph_.After(start.position));
    graph_.WaitForSameStarts(owner, start.position);
  }

  static std::pair<std::string, uint32_t> SlotOf(const JoinerStep& one) {
    return {one.step->replica().service(), one.step->replica().slot()};
  }

  const SpecMap& specs_;
  std::vector<Step>& steps_;
  EditableGraph graph_;
  std::vector<JoinerStep> starts_;
  std::vector<JoinerStep> stops_;
  // The starts of the owners that each service and slot is to join.
  std::multimap<std::pair<std::string, uint32_t>, size_t> owner_starts_;
};

}  // namespace

void OrderJoinedSteps(const Scheduler& scheduler, std::vector<v1::Step>& steps) {
  const auto joins = [](const v1::Step& step) {
    return std::ranges::any_of(step.replica().joins(), SharesNamespace);
  };
  if (std::ranges::any_of(steps, joins)) JoinedStepOrder(scheduler, steps).Run();
}

}  // namespace uc::plan
