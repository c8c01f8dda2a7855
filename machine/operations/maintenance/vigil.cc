#include "machine/operations/maintenance/vigil.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/fleet.h"
#include "machine/deploy/plan/suspension.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/residents.h"
#include "machine/operations/maintenance/settings.h"
#include "proto/convert.h"

namespace uc {
namespace {

constexpr absl::Duration kFirstPause = absl::Seconds(2);
constexpr absl::Duration kLongestPause = absl::Minutes(5);
// Repairs go one at a time, but a repair that takes longer than this holds up no other project's.
constexpr absl::Duration kTurn = absl::Seconds(10);

bool IsUp(const ClusterView& view, const std::string& machine_id) {
  return view.IsLive(machine_id) &&
         view.machines.Get(machine_id).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
}

bool IsInCharge(const ClusterView& view, const std::string& machine_id) {
  for (const auto& [id, row] : view.live.rows) {
    if (IsUp(view, id)) return id == machine_id;
  }
  return false;
}

bool LacksContainer(const ClusterView& view, const v1::Replica& replica) {
  const v1::ReplicaStatus* status = view.statuses.Find(keys::StatusId(replica));
  return status == nullptr || status->state() == v1::ReplicaStatus::STATE_MISSING;
}

bool IsStopped(const ClusterView& view, const std::string& project, const std::string& service) {
  StopTally tally;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.service() == service && row.value.phase() == v1::Replica::PHASE_ROUTED)
      tally.Add(IsUp(view, row.value.machine_id()), view.IsSuspended(row.value));
  }
  return tally.stopped();
}

absl::Time NextTurn(const ClusterView& view, absl::Time now) {
  absl::Time turn = absl::InfinitePast();
  for (const auto& [id, row] : view.rollouts.rows) {
    const absl::Time started = FromProto(row.value.started_at());
    // A start in the future comes from another machine's clock, and must not be waited for.
    if (!row.value.finished() &&
        row.value.relocation().purpose() == v1::Relocation::PURPOSE_REPAIR &&
        started < now + kTurn) {
      turn = std::max(turn, started + kTurn);
    }
  }
  return turn;
}

}  // namespace

Vigil::Verdict Vigil::Look(const ClusterView& view, absl::Time now) {
  if (!view.connected || !NoteMachines(view, now)) {
    away_.clear();
    missing_.clear();
    return {.hindrance = view.connected ? "most machines look lost, so nothing is replaced" : ""};
  }
  if (!IsInCharge(view, machine_id_) || PolicyOf(view).drill()) {
    missing_.clear();
    return {};
  }
  std::vector<Need> needs;
  ListReplacements(view, now, needs);
  ListVacancies(view, needs);
  std::erase_if(needs, [&](const Need& need) {
    return !need.asked && (!PolicyOf(view).repair() ||
                           IsStopped(view, need.deployment.project(), need.deployment.restore(0)));
  });
  std::ranges::stable_sort(needs, {}, &Need::left);
  return Choose(view, needs, now);
}

bool Vigil::NoteMachines(const ClusterView& view, absl::Time now) {
  std::map<std::string, absl::Time> away;
  std::set<std::string> open;
  // The number of machines that are up, less the number that should be up and are not.
  int lead = 0;
  for (const auto& [id, row] : view.machines.rows) {
    const bool up = IsUp(view, id);
    if (!up) away[id] = away_.contains(id) ? away_.at(id) : now;
    if (up && !row.value.has_cordon()) open.insert(id);
    const bool expected = row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
                          row.value.cordon().stage() != v1::Cordon::STAGE_DRAINED;
    lead += up ? 1 : -static_cast<int>(expected);
  }
  away_ = std::move(away);
  if (std::exchange(open_, open) != open) retries_.clear();
  return lead >= 0;
}

void Vigil::ListReplacements(const ClusterView& view, absl::Time now, std::vector<Need>& needs) {
  const absl::Duration grace = FromProto(PolicyOf(view).repair_grace());
  const std::map<std::string, absl::Time> missing = std::exchange(missing_, {});
  const auto is_sound = [&](const v1::Replica& replica) {
    return IsUp(view, replica.machine_id()) && !LacksContainer(view, replica);
  };
  std::set<std::string> projects;
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED && !is_sound(row.value))
      projects.insert(row.value.project());
  }
  for (const std::string& project : projects) {
    const std::vector<Resident> residents = ListResidents(view, project);
    std::map<std::string, int> left;
    for (const Resident& one : residents)
      left[one.replica->service()] += is_sound(*one.replica) ? 1 : 0;
    for (const Resident& one : residents) {
      const v1::Replica& replica = *one.replica;
      if (is_sound(replica) || !one.ties.empty()) continue;
      Need need = {.key = replica.name(), .spec = one.spec, .left = left[replica.service()]};
      if (const auto away = away_.find(replica.machine_id()); away != away_.end()) {
        if (one.global() || IsStopFirstSingleton(*one.spec)) continue;
        need.due = away->second + grace;
      } else if (view.machines.rows.contains(replica.machine_id())) {
        missing_[need.key] = missing.contains(need.key) ? missing.at(need.key) : now;
        need.due = missing_[need.key] + grace;
      } else {
        need.due = now;
        need.asked = true;
      }
      AddToRelocation(replica, v1::Relocation::PURPOSE_REPAIR, "", need.deployment);
      needs.push_back(std::move(need));
    }
  }
}

void Vigil::ListVacancies(const ClusterView& view, std::vector<Need>& needs) const {
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [service, spec] : SpecsOf(view, project, head.value)) {
      if (spec->mode() != v1::ServiceSpec::MODE_GLOBAL) continue;
      std::set<std::string> served;
      for (const auto& [name, row] : view.ReplicasOf(project)) {
        if (row.value.service() == service && row.value.phase() == v1::Replica::PHASE_ROUTED)
          served.insert(row.value.machine_id());
      }
      const auto lacks = [&, &placement = spec->placement()](const std::string& id) {
        return !served.contains(id) && Exclusion(placement, view.machines.Get(id)).empty();
      };
      const auto evicted = [&](const std::string& id) {
        return view.machines.Get(id).membership() == v1::Machine::MEMBERSHIP_EVICTED;
      };
      // A cluster that is made from a backup starts nothing until the user has seen a plan.
      if (std::ranges::none_of(open_, lacks) ||
          (!served.empty() && std::ranges::all_of(served, evicted)))
        continue;
      Need& need = needs.emplace_back(Need{.key = absl::StrCat(project, "/", service),
                                           .due = absl::InfinitePast(),
                                           .left = static_cast<int>(served.size())});
      need.deployment.set_project(project);
      need.deployment.add_restore(service);
      need.deployment.mutable_relocation()->set_purpose(v1::Relocation::PURPOSE_REPAIR);
    }
  }
}

std::string Vigil::OpenMachine(const ClusterView& view, const v1::ServiceSpec& spec,
                               size_t turn) const {
  std::vector<std::string> ids(open_.begin(), open_.end());
  std::erase_if(ids, [&](const std::string& id) {
    return !Exclusion(spec.placement(), view.machines.Get(id)).empty();
  });
  return ids.empty() ? "" : ids[turn % ids.size()];
}

Vigil::Verdict Vigil::Choose(const ClusterView& view, const std::vector<Need>& needs,
                             absl::Time now) {
  Verdict verdict;
  const std::map<std::string, Retry> retries = std::exchange(retries_, {});
  const absl::Time turn = needs.empty() ? now : NextTurn(view, now);
  for (const Need& need : needs) {
    Retry& retry = retries_[need.key] = retries.contains(need.key) ? retries.at(need.key) : Retry();
    const std::string& project = need.deployment.project();
    const absl::Time at = std::max({need.due, retry.at, turn});
    if (at > now || verdict.repair) {
      verdict.look_again = std::min(verdict.look_again, at);
    } else if (view.OpenRollout(project) != nullptr || view.locks.rows.contains(project)) {
      continue;
    } else if (view.IsPaused(project) ||
               view.Unsettled(project).contains(need.deployment.restore(0))) {
      verdict.hindrance =
          absl::StrCat(project, " is not repaired until its paused rollout is settled");
    } else {
      retry.pause = std::clamp(2 * retry.pause, kFirstPause, kLongestPause);
      retry.at = now + retry.pause;
      verdict.look_again = std::min(verdict.look_again, retry.at);
      verdict.repair = need.deployment;
      // The best machine may itself be the problem, so every second try goes to the next machine in
      // rotation.
      if (++retry.tries % 2 == 0 && need.spec != nullptr) {
        verdict.repair->mutable_relocation()->mutable_replicas()->at(need.key) =
            OpenMachine(view, *need.spec, retry.tries / 2);
      }
    }
  }
  return verdict;
}

}  // namespace uc
