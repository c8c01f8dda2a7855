#include "machine/operations/maintenance/repair_policy.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/scheduler.h"
#include "machine/deploy/plan/suspension.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/serving_replicas.h"
#include "machine/operations/maintenance/settings.h"
#include "proto/convert.h"

namespace uc::maintenance {
namespace {

constexpr absl::Duration kFirstRetryDelay = absl::Seconds(2);
constexpr absl::Duration kMaxRetryDelay = absl::Minutes(5);
// Repairs go one at a time, but a repair that takes longer than this holds up no other project's.
constexpr absl::Duration kRepairSpacing = absl::Seconds(10);

bool IsUp(const store::ClusterView& view, const std::string& machine_id) {
  return view.IsLive(machine_id) &&
         view.machines.Get(machine_id).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

bool LacksContainer(const store::ClusterView& view, const v1::Replica& replica) {
  const v1::ReplicaStatus* status = view.statuses.Find(store::keys::StatusId(replica));
  return status == nullptr || status->state() == v1::ReplicaStatus::STATE_MISSING;
}

bool HasCompleted(const store::ClusterView& view, const v1::Replica& replica) {
  return view.statuses.Get(store::keys::StatusId(replica)).state() ==
         v1::ReplicaStatus::STATE_COMPLETED;
}

bool IsStopped(const store::ClusterView& view, const std::string& project,
               const std::string& service) {
  plan::SuspensionTally tally;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.service() == service && row.value.phase() == v1::Replica::PHASE_ROUTED)
      tally.Add(IsUp(view, row.value.machine_id()), view.IsSuspended(row.value));
  }
  return tally.stopped();
}

void AddToRepair(const v1::Deployment& more, v1::Deployment& repair) {
  if (std::ranges::count(repair.restore(), more.restore(0)) == 0)
    repair.add_restore(more.restore(0));
  repair.mutable_relocation()->MergeFrom(more.relocation());
}

absl::Time EarliestNextRepair(const store::ClusterView& view, absl::Time now) {
  absl::Time next = absl::InfinitePast();
  for (const auto& [id, row] : view.rollouts.rows) {
    const absl::Time started = FromProto(row.value.started_at());
    // A start in the future comes from another machine's clock, and must not be waited for.
    if (!row.value.finished() &&
        row.value.relocation().purpose() == v1::Relocation::PURPOSE_REPAIR &&
        started < now + kRepairSpacing) {
      next = std::max(next, started + kRepairSpacing);
    }
  }
  return next;
}

}  // namespace

RepairPolicy::Decision RepairPolicy::Evaluate(const store::ClusterView& view, absl::Time now) {
  if (!view.connected || !TrackMachines(view, now)) {
    away_since_.clear();
    missing_since_.clear();
    return {.blocked_reason =
                view.connected ? "most machines look lost, so nothing is replaced" : ""};
  }
  if (!view.IsCoordinator(machine_id_) || PolicyOf(view).drill()) {
    missing_since_.clear();
    return {};
  }
  std::vector<NeededRepair> needs;
  ListReplacements(view, now, needs);
  ListMissingGlobalReplicas(view, needs);
  std::erase_if(needs, [&](const NeededRepair& need) {
    return !need.machine_removed &&
           (!PolicyOf(view).repair() ||
            IsStopped(view, need.deployment.project(), need.deployment.restore(0)));
  });
  std::ranges::stable_sort(needs, {}, &NeededRepair::replicas_left);
  return Choose(view, needs, now);
}

bool RepairPolicy::TrackMachines(const store::ClusterView& view, absl::Time now) {
  std::map<std::string, absl::Time> away;
  std::set<std::string> schedulable;
  // The number of machines that are up, less the number that should be up and are not.
  int up_margin = 0;
  for (const auto& [id, row] : view.machines.rows) {
    const bool up = IsUp(view, id);
    if (!up) away[id] = away_since_.contains(id) ? away_since_.at(id) : now;
    if (up && !row.value.has_cordon()) schedulable.insert(id);
    const bool expected = row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
                          row.value.cordon().stage() != v1::Cordon::STAGE_DRAINED;
    up_margin += up ? 1 : -static_cast<int>(expected);
  }
  away_since_ = std::move(away);
  if (std::exchange(schedulable_, schedulable) != schedulable) retries_.clear();
  return up_margin >= 0;
}

void RepairPolicy::ListReplacements(const store::ClusterView& view, absl::Time now,
                                    std::vector<NeededRepair>& needs) {
  const absl::Duration grace = FromProto(PolicyOf(view).repair_grace());
  const std::map<std::string, absl::Time> missing = std::exchange(missing_since_, {});
  const auto is_available = [&](const v1::Replica& replica) {
    return IsUp(view, replica.machine_id()) && !LacksContainer(view, replica);
  };
  std::set<std::string> projects;
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED && !is_available(row.value))
      projects.insert(row.value.project());
  }
  for (const std::string& project : projects) {
    const std::vector<ServingReplica> serving_replicas = ListServingReplicas(view, project);
    std::map<std::string, int> left;
    for (const ServingReplica& one : serving_replicas)
      left[one.replica->service()] += is_available(*one.replica) ? 1 : 0;
    for (const ServingReplica& one : serving_replicas) {
      const v1::Replica& replica = *one.replica;
      if (is_available(replica) || !one.affinities.empty()) continue;
      NeededRepair need = {
          .key = replica.name(), .spec = one.spec, .replicas_left = left[replica.service()]};
      if (const auto away = away_since_.find(replica.machine_id()); away != away_since_.end()) {
        if (one.global() || one.singleton || HasCompleted(view, replica)) continue;
        need.due = away->second + grace;
      } else if (view.machines.rows.contains(replica.machine_id())) {
        missing_since_[need.key] = missing.contains(need.key) ? missing.at(need.key) : now;
        need.due = missing_since_[need.key] + grace;
      } else {
        need.due = now;
        need.machine_removed = true;
      }
      AddToRelocation(replica, v1::Relocation::PURPOSE_REPAIR, "", need.deployment);
      needs.push_back(std::move(need));
    }
  }
}

void RepairPolicy::ListMissingGlobalReplicas(const store::ClusterView& view,
                                             std::vector<NeededRepair>& needs) const {
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [service, spec] : store::SpecsOf(view, project, head.value)) {
      if (spec->mode() != v1::ServiceSpec::MODE_GLOBAL) continue;
      std::set<std::string> served;
      for (const auto& [name, row] : view.ReplicasOf(project)) {
        if (row.value.service() == service && row.value.phase() == v1::Replica::PHASE_ROUTED)
          served.insert(row.value.machine_id());
      }
      const auto lacks = [&, &placement = spec->placement()](const std::string& id) {
        return !served.contains(id) && plan::WhyExcluded(placement, view.machines.Get(id)).empty();
      };
      const auto evicted = [&](const std::string& id) {
        return view.machines.Get(id).membership() == v1::Machine::MEMBERSHIP_EVICTED;
      };
      // A cluster that is made from a backup starts nothing until the user has seen a plan.
      if (std::ranges::none_of(schedulable_, lacks) ||
          (!served.empty() && std::ranges::all_of(served, evicted)))
        continue;
      NeededRepair& need =
          needs.emplace_back(NeededRepair{.key = absl::StrCat(project, "/", service),
                                          .due = absl::InfinitePast(),
                                          .replicas_left = static_cast<int>(served.size())});
      need.deployment.set_project(project);
      need.deployment.add_restore(service);
      need.deployment.mutable_relocation()->set_purpose(v1::Relocation::PURPOSE_REPAIR);
    }
  }
}

std::string RepairPolicy::PickMachine(const store::ClusterView& view, const v1::ServiceSpec& spec,
                                      size_t next) const {
  std::vector<std::string> ids(schedulable_.begin(), schedulable_.end());
  std::erase_if(ids, [&](const std::string& id) {
    return !plan::WhyExcluded(spec.placement(), view.machines.Get(id)).empty();
  });
  return ids.empty() ? "" : ids[next % ids.size()];
}

void RepairPolicy::Retry::BackOff(absl::Time now) {
  delay = std::clamp(2 * delay, kFirstRetryDelay, kMaxRetryDelay);
  at = now + delay;
}

RepairPolicy::Decision RepairPolicy::Choose(const store::ClusterView& view,
                                            const std::vector<NeededRepair>& needs,
                                            absl::Time now) {
  Decision decision;
  const std::map<std::string, Retry> retries = std::exchange(retries_, {});
  const absl::Time next = needs.empty() ? now : EarliestNextRepair(view, now);
  const NeededRepair* first_try = nullptr;
  const auto shares_repair = [&](const NeededRepair& need) {
    const std::string& project = need.deployment.project();
    return first_try != nullptr && first_try->deployment.project() == project &&
           (first_try->spec == nullptr) == (need.spec == nullptr) &&
           !view.UncommittedServices(project).contains(need.deployment.restore(0));
  };
  for (const NeededRepair& need : needs) {
    Retry& retry = retries_[need.key] = retries.contains(need.key) ? retries.at(need.key) : Retry();
    const std::string& project = need.deployment.project();
    const absl::Time at = std::max({need.due, retry.at, next});
    if (at <= now && retry.is_first() && shares_repair(need)) {
      retry.BackOff(now);
      retries_[first_try->key].tries = 0;
      AddToRepair(need.deployment, *decision.repair);
    } else if (at > now || decision.repair) {
      decision.next_check = std::min(decision.next_check, at);
    } else if (view.OpenRollout(project) != nullptr || view.locks.rows.contains(project)) {
      continue;
    } else if (view.IsPaused(project) ||
               view.UncommittedServices(project).contains(need.deployment.restore(0))) {
      decision.blocked_reason =
          absl::StrCat(project, " is not repaired until its paused rollout is settled");
    } else {
      if (retry.is_first()) first_try = &need;
      retry.BackOff(now);
      decision.next_check = std::min(decision.next_check, retry.at);
      decision.repair = need.deployment;
      // The best machine may itself be the problem, so every second try goes to the next machine in
      // rotation.
      if (++retry.tries % 2 == 0 && need.spec != nullptr) {
        decision.repair->mutable_relocation()->mutable_replicas()->at(need.key) =
            PickMachine(view, *need.spec, retry.tries / 2);
      }
    }
  }
  return decision;
}

}  // namespace uc::maintenance
