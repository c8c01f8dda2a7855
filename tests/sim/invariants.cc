#include "tests/sim/invariants.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "machine/deploy/rollout/journal.h"

namespace uc::sim {
namespace {

using Outcome = v1::Outcome;
using Replica = v1::Replica;

const v1::ServiceSpec& SpecOf(const store::ClusterView& view, const Replica& replica) {
  return view.specs.Get(store::keys::SpecId(kProject, replica.revision(), replica.service()));
}

bool WarnsOfDowntime(const v1::Plan& plan, const std::string& service) {
  return std::ranges::any_of(plan.notices(), [&](const v1::Notice& notice) {
    return notice.service() == service && absl::StrContains(notice.message(), "is down");
  });
}

// A paused rollout must not show a replica as starting that nothing is going to start.
void CheckNoStartIsOnlyRecorded(const store::ClusterView& view, World& world) {
  const rollout::Journal journal = rollout::ReadJournal(view, *view.LastRollout(kProject));
  const int64_t began = view.rollouts.rows.at(journal.Id()).create_revision;
  std::set<std::string> touched;
  for (const auto& [step, progress] : journal.progress)
    touched.insert(journal.steps[step].replica().name());
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.create_revision > began && !touched.contains(name))
      world.ReportViolation("a replica is recorded, and its start has not begun: " + name);
  }
}

}  // namespace

void Invariants::OnAdmitted(Cluster& cluster, const v1::Deployment& deployment,
                            const v1::Plan& plan) {
  auto serving = Serving(cluster);
  const store::ClusterView& view = world_.view();
  const auto committed = store::SpecsOf(view, kProject, view.projects.Get(kProject));
  allowances_.clear();
  for (const v1::ServiceChange& change : plan.services()) {
    const std::string& name = change.service();
    const auto spec = std::ranges::find(deployment.services(), name, &v1::ServiceSpec::name);
    if (spec == deployment.services().end()) continue;
    const int at_once = spec->update().has_parallelism() ? spec->update().parallelism() : 1;
    allowances_[name] = {
        .global = spec->mode() == v1::ServiceSpec::MODE_GLOBAL,
        .replicas = static_cast<int>(std::min<size_t>(serving[name].size(), change.replicas())),
        .down = WarnsOfDowntime(plan, name) ? at_once : 0};
    Allowance& allowance = allowances_[name];
    // An undo removes a new service, even if a paused rollout has left it serving.
    allowance.replicas_after_undo = committed.contains(name) ? allowance.replicas : 0;
    if (const auto old = committed.find(name); old != committed.end() && !allowance.global)
      allowance.replicas_after_undo = std::min<int>(allowance.replicas, old->second->replicas());
  }
}

void Invariants::BeforeStart(Cluster& cluster, const Machine& machine, const Container& container) {
  const Replica& replica = container.replica();
  const v1::ServiceSpec& spec = SpecOf(world_.view(), replica);
  const int step = static_cast<int>(replica.pre_start_step());
  const bool per_replica = step != 0 && spec.container().pre_start(step - 1).per_replica();
  const std::string job =
      per_replica ? replica.name() : absl::StrCat(replica.service(), replica.revision(), "/", step);
  if (replica.role() != Replica::ROLE_SERVER && !jobs_started_.insert(job).second)
    world_.ReportViolation("a job ran twice: " + replica.name());
  services_started_.insert(replica.service());
  if (replica.service() == "consumer" && replica.revision() == 2 &&
      !services_started_.contains("queue"))
    world_.ReportViolation("started before its new dependency: " + replica.name());
  const auto is_singleton = [](const v1::ServiceSpec& one) {
    return one.replicas() == 1 && one.update().order() == v1::RolloutConfig::ORDER_STOP_FIRST;
  };
  for (const Machine& each : cluster.machines()) {
    for (const auto& [name, other] : each.state().containers) {
      if (other.running() && name != replica.name() &&
          other.replica().service() == replica.service() &&
          replica.role() == Replica::ROLE_SERVER &&
          other.replica().role() == Replica::ROLE_SERVER && is_singleton(spec) &&
          is_singleton(SpecOf(world_.view(), other.replica()))) {
        world_.ReportViolation(
            absl::StrCat("a singleton ran twice: ", name, " and ", replica.name()));
      }
    }
  }
  if (container.volume.empty()) return;
  for (const auto& [name, other] : machine.state().containers) {
    if (other.running() && other.volume == container.volume)
      world_.ReportViolation(
          absl::StrCat("two writers on a volume: ", name, " and ", replica.name()));
  }
  const store::ClusterView& view = world_.view();
  const auto last = machine.state().volumes.find(container.volume);
  if (last == machine.state().volumes.end()) {
    const auto holds_it = [&](const Machine& other) {
      return other.state().volumes.contains(container.volume);
    };
    if (SpecOf(view, replica).mode() != v1::ServiceSpec::MODE_GLOBAL &&
        std::ranges::any_of(cluster.machines(), holds_it)) {
      world_.ReportViolation("started on an empty volume: " + replica.name());
    }
  } else if (const v1::RolloutRecord& rollout = *view.LastRollout(kProject);
             rollout.undo() && replica.revision() < rollout.revision() &&
             last->second != replica.image() && !world_.released.contains(replica.service())) {
    world_.ReportViolation("an old image started on newer data: " + replica.name());
  }
}

void Invariants::BeforeStop(Cluster& cluster, const Container& container) {
  // A container that is to run again is routed to only once it is ready again.
  if (world_.view().replicas.Get(container.replica().name()).life() > container.replica().life())
    return;
  // A joiner that has lost its owner is stopped at once, as it can serve nothing.
  if (container.state.record.goal() == v1::LocalReplica::GOAL_RUN &&
      !container.replica().joins().empty())
    return;
  CheckNoJoinerServes(cluster, container);
  for (const Machine& machine : cluster.machines()) {
    const bool has_caller = world_.view().host_callers.rows.contains(machine.id()) ||
                            std::ranges::any_of(machine.state().containers, [&](const auto& one) {
                              return &one.second != &container && one.second.running();
                            });
    if (has_caller && machine.connected() &&
        machine.state().routes.contains(container.replica().name())) {
      world_.ReportViolation(absl::StrCat("stopped a replica that ", machine.state().name,
                                          " routes to: ", container.replica().name()));
    }
  }
}

void Invariants::CheckNoJoinerServes(Cluster& cluster, const Container& owner) {
  // A machine also stops an owner by itself, when its first run fails.
  if (!owner.state.record.failure().empty()) return;
  for (const auto& [name, row] : world_.view().replicas.rows) {
    if (row.value.phase() == Replica::PHASE_ROUTED &&
        std::ranges::count(row.value.joins(), owner.replica().name(), &v1::Join::replica) > 0 &&
        std::ranges::none_of(cluster.machines(), &Machine::ever_failed))
      world_.ReportViolation("stopped the owner of a joiner that serves: " + name);
  }
}

std::map<std::string, std::set<std::string>> Invariants::Serving(Cluster& cluster) const {
  std::map<std::string, std::set<std::string>> serving;
  for (const Machine& machine : cluster.machines()) {
    for (const auto& [name, container] : machine.state().containers) {
      if (container.has_been_ready() &&
          world_.view().replicas.Get(name).phase() == Replica::PHASE_ROUTED) {
        serving[container.replica().service()].insert(name);
      }
    }
  }
  return serving;
}

void Invariants::BeforeWrite(Cluster& cluster) { serving_ = Serving(cluster); }

void Invariants::AfterWrite(Cluster& cluster) {
  auto now = Serving(cluster);
  const auto lost = std::ranges::count_if(cluster.machines(), &Machine::ever_failed);
  const bool undoing = world_.view().LastRollout(kProject)->undo();
  for (const auto& [service, allowance] : allowances_) {
    // A global service cannot make up elsewhere for a machine that is lost.
    const int wanted = undoing ? allowance.replicas_after_undo : allowance.replicas;
    const auto least = wanted - allowance.down - (allowance.global ? lost : 0);
    if (now[service].size() < serving_[service].size() && std::ssize(now[service]) < least) {
      world_.ReportViolation(absl::StrCat("took down too many replicas of ", service, ": ",
                                          now[service].size(), " are left"));
    }
  }
}

void Invariants::AfterRollout(Cluster& cluster) {
  const store::ClusterView& view = world_.view();
  const v1::RolloutRecord& record = *view.LastRollout(kProject);
  const Outcome& outcome = record.outcome();
  if (!record.finished()) return world_.ReportViolation("the rollout did not end");
  const bool committed = record.has_relocation()
                             ? outcome.result() == Outcome::RESULT_COMMITTED
                             : view.projects.Get(kProject).revision() == record.revision();
  if (committed != (outcome.result() == Outcome::RESULT_COMMITTED))
    return world_.ReportViolation("the outcome is not what the store has");
  if (!committed && outcome.failure().empty()) return world_.ReportViolation("no cause is named");
  if (outcome.result() == Outcome::RESULT_PAUSED) {
    if (!absl::StrContains(outcome.next(), "uc rollout resume"))
      world_.ReportViolation("a pause names no command");
    // Lost messages can add up to a failure of any step.
    const bool calm =
        !cluster.unreliable && std::ranges::none_of(cluster.machines(), &Machine::ever_failed);
    if (calm && record.undo() && outcome.held().empty())
      world_.ReportViolation("an undo paused for no reason");
    CheckNoStartIsOnlyRecorded(view, world_);
    return;
  }
  // An abandoned rollout has nothing to roll back.
  if (!committed && outcome.result() != Outcome::RESULT_ROLLED_BACK &&
      outcome.result() != Outcome::RESULT_ABANDONED)
    return world_.ReportViolation("the rollout has none of the three endings");
  CheckRunning(cluster);
}

void Invariants::CheckRunning(Cluster& cluster) {
  const store::ClusterView& view = world_.view();
  const auto specs = store::SpecsOf(view, kProject, view.projects.Get(kProject));
  const auto unsettled = view.UncommittedServices(kProject);
  std::map<std::string, uint32_t> running;
  for (Machine& machine : cluster.machines()) {
    for (const auto& [name, container] : machine.state().containers) {
      const Replica& replica = view.replicas.Get(name);
      const std::string& service = container.replica().service();
      if (!container.running() || unsettled.contains(service)) continue;
      ++running[service];
      for (const v1::Join& join : replica.joins()) {
        const auto owner = machine.state().containers.find(join.replica());
        if (owner == machine.state().containers.end() || !owner->second.running() ||
            owner->second.engine->started_at > container.engine->started_at)
          world_.ReportViolation("a joiner runs without its owner: " + name);
      }
      const auto spec = specs.find(service);
      if (spec == specs.end() || spec->second->container().image() != replica.image() ||
          replica.phase() != Replica::PHASE_ROUTED ||
          replica.ports_size() != spec->second->ports_size()) {
        world_.ReportViolation("what runs is not what is recorded: " + name);
      }
    }
  }
  for (const auto& [service, spec] : specs) {
    const bool global = spec->mode() == v1::ServiceSpec::MODE_GLOBAL;
    const auto lost = std::ranges::count_if(cluster.machines(), &Machine::ever_failed);
    const bool whole = global ? running[service] + lost >= std::ssize(cluster.machines())
                              : running[service] == spec->replicas();
    if (!whole && !unsettled.contains(service)) {
      world_.ReportViolation(absl::StrCat("what runs is not what is recorded: ", running[service],
                                          " replicas of ", service));
    }
  }
}

}  // namespace uc::sim
