#include "machine/server/control/listings.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/plan/relocation.h"
#include "machine/deploy/plan/scheduler.h"
#include "machine/deploy/plan/suspension.h"
#include "machine/deploy/revisions/pushed_pins.h"
#include "proto/convert.h"
#include "resolver/hostnames.h"
#include "resolver/notice.h"
#include "resolver/quote.h"
#include "resolver/validate.h"

namespace uc::control {
namespace {

using Notices = google::protobuf::RepeatedPtrField<v1::Notice>;

// Counts the machines that a global service should be on. A cordoned machine counts only if it has
// a replica already.
uint32_t CountEligibleMachines(const store::ClusterView& view, const std::string& project,
                               const v1::ServiceSpec& spec) {
  std::set<std::string> served;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.service() == spec.name() && row.value.phase() == v1::Replica::PHASE_ROUTED)
      served.insert(row.value.machine_id());
  }
  return std::ranges::count_if(view.ActiveMachines(), [&](const v1::Machine& machine) {
    return plan::WhyExcluded(spec.placement(), machine).empty() &&
           (!machine.has_cordon() || served.contains(machine.id()));
  });
}

bool IsLeftover(const store::ClusterView& view, const v1::Replica& replica) {
  if (replica.phase() != v1::Replica::PHASE_RETIRED) return false;
  if (replica.role() == v1::Replica::ROLE_HOOK) return true;
  return !rollout::IsCommitted(view, replica) &&
         !view.UncommittedServices(replica.project()).contains(replica.service());
}

// Returns a warning for each reason why a listing may be incomplete or out of date.
Notices ListingWarnings(const store::ClusterView& view, const rollout::ClusterSnapshot& snapshot) {
  Notices notices;
  const auto warn = [&](std::string message) {
    *notices.Add() = MakeNotice(v1::Notice::LEVEL_WARNING, "", std::move(message));
  };
  if (!view.connected)
    warn("this machine is out of touch with the cluster's store, and shows what it last knew");
  for (const v1::Machine& machine : view.ActiveMachines()) {
    const auto reply = snapshot.replies.find(machine.id());
    if (reply == snapshot.replies.end()) continue;
    const std::string& problem = reply->second.has_payload()
                                     ? reply->second.payload().inspect_replicas().engine_error()
                                     : reply->second.status().message();
    if (!problem.empty())
      warn(absl::StrCat("the state of the replicas on ", machine.name(),
                        " is not known: ", problem));
  }
  return notices;
}

// Adds a note if the service is under maintenance.
void AddMaintenanceNote(const store::ClusterView& view, const std::string& project,
                        const std::string& service, Notices& notices) {
  const v1::MaintenancePage* page =
      view.maintenance_pages.Find(absl::StrCat(project, "/", service));
  if (page == nullptr) return;
  const std::string name = absl::StrCat(service, ".", project);
  *notices.Add() = MakeNotice(
      v1::Notice::LEVEL_NOTE, "",
      absl::StrCat(
          name, " is under maintenance since ",
          absl::FormatTime("%Y-%m-%d %H:%M UTC", FromProto(page->since()), absl::UTCTimeZone()),
          page->allow().empty() ? "" : ", except for ", absl::StrJoin(page->allow(), ", "),
          "; to end that: uc maintenance off ", name));
}

// Returns whether a machine seems to have missed an upgrade. Such a daemon cannot read the store,
// so it gets no lease and serves what it last knew.
bool HasMissedUpgrade(const store::ClusterView& view, const v1::Machine& machine) {
  if (!view.connected || view.live.rows.empty() || view.IsLive(machine.id()) ||
      machine.membership() != v1::Machine::MEMBERSHIP_ACTIVE) {
    return false;
  }
  return std::ranges::none_of(view.live.rows, [&](const auto& row) {
    return view.machines.Get(row.first).daemon_build() == machine.daemon_build();
  });
}

// Sets `immovable` for a replica whose state is unknown, if something keeps the replica on its
// machine.
void ExplainIfImmovable(const store::ClusterView& view, v1::ListReplicasResponse::Entry& entry) {
  const v1::ServiceSpec& spec = rollout::SpecOf(view, entry.replica());
  const std::set<std::string> volumes(entry.status().writable_volumes().begin(),
                                      entry.status().writable_volumes().end());
  const plan::DataAffinity affinities = plan::AffinityOf(spec.container(), volumes);
  if (!affinities.empty()) {
    entry.set_immovable("is tied there by " + affinities.Describe());
  } else if (plan::IsStopFirstSingleton(spec)) {
    entry.set_immovable("must not run twice");
  }
}

void SortByName(v1::ListMachinesResponse& list) {
  std::sort(list.mutable_machines()->begin(), list.mutable_machines()->end(),
            [](const auto& a, const auto& b) { return a.machine().name() < b.machine().name(); });
}

}  // namespace

v1::ListMachinesResponse ListMachines(const store::ClusterView& view,
                                      const std::vector<v1::MachineReply>& pings) {
  v1::ListMachinesResponse response;
  int voters = 0;
  int voters_up = 0;
  for (const v1::MachineReply& ping : pings) {
    if (!view.machines.rows.contains(ping.machine_id())) continue;
    auto& entry = *response.add_machines();
    (*entry.mutable_machine() = view.machines.Get(ping.machine_id()))
        .set_voter(view.IsVoter(ping.machine_id()));
    entry.set_up(ping.has_payload());
    entry.set_problem(ping.has_payload() ? ping.payload().ping().problem()
                                         : ping.status().message());
    if (entry.up() && entry.problem().empty() && HasMissedUpgrade(view, entry.machine()))
      entry.set_problem("its daemon is of another build, and does not follow the cluster's store");
    if (entry.machine().voter()) ++voters;
    if (entry.machine().voter() && entry.up()) ++voters_up;
  }
  for (auto& entry : *response.mutable_machines()) {
    entry.set_critical(entry.machine().voter() && entry.up() && 2 * (voters_up - 1) <= voters);
  }
  SortByName(response);
  response.set_quorum(view.connected && 2 * voters_up > voters);
  return response;
}

v1::ListMachinesResponse ListStoredMachines(const store::ClusterView& view) {
  v1::ListMachinesResponse response;
  for (const auto& [id, row] : view.machines.rows)
    (*response.add_machines()->mutable_machine() = row.value).set_voter(view.IsVoter(id));
  SortByName(response);
  return response;
}

v1::ListServicesResponse ListServices(const store::ClusterView& view,
                                      const rollout::ClusterSnapshot& snapshot,
                                      const std::string& project) {
  std::map<std::pair<std::string, std::string>, v1::ListServicesResponse::Entry> entries;
  const auto describe = [&](const std::string& owner, const std::string& service,
                            uint64_t revision) {
    auto [found, added] = entries.try_emplace({owner, service});
    v1::ListServicesResponse::Entry* entry = &found->second;
    if (!added) return entry;
    const v1::ServiceSpec& spec = view.specs.Get(store::keys::SpecId(owner, revision, service));
    entry->set_project(owner);
    entry->set_service(service);
    entry->set_image(spec.container().image());
    entry->set_mode(spec.mode());
    entry->set_triggered(spec.has_triggers());
    entry->set_desired_replicas(spec.replicas());
    *entry->mutable_ports() = spec.ports();
    if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL) {
      entry->set_desired_replicas(CountEligibleMachines(view, owner, spec));
    }
    return entry;
  };
  for (const auto& [owner, head] : view.projects.rows) {
    if (!project.empty() && owner != project) continue;
    for (const auto& [service, revision] : head.value.services())
      describe(owner, service, revision)->set_revision(revision);
  }
  for (const auto& [id, row] : view.rollouts.Under(project.empty() ? "" : project + "/")) {
    const std::string& owner = row.value.project();
    if (&row.value != view.LastRollout(owner)) continue;
    for (const auto& [service, rollout] : view.UncommittedServices(owner)) {
      describe(owner, service, rollout->revision())
          ->set_rollout(rollout->finished() ? "paused" : "running");
    }
  }
  std::map<const v1::ListServicesResponse::Entry*, plan::SuspensionTally> tallies;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const v1::Replica& replica = row.value;
    if (replica.phase() == v1::Replica::PHASE_LEAVING) continue;
    auto* entry = describe(replica.project(), replica.service(), replica.revision());
    if (replica.phase() != v1::Replica::PHASE_ROUTED) continue;
    const v1::ReplicaStatus::State state = snapshot.StatusOf(replica).state();
    if (state == v1::ReplicaStatus::STATE_RUNNING)
      entry->set_ready_replicas(entry->ready_replicas() + 1);
    tallies[entry].Add(state != v1::ReplicaStatus::STATE_UNKNOWN,
                       snapshot.IsSuspended(view, replica));
    entry->set_stopped(tallies[entry].stopped());
  }
  v1::ListServicesResponse response;
  for (auto& [key, entry] : entries) *response.add_services() = std::move(entry);
  *response.mutable_notices() = ListingWarnings(view, snapshot);
  for (const auto& entry : response.services())
    AddMaintenanceNote(view, entry.project(), entry.service(), *response.mutable_notices());
  return response;
}

v1::ListReplicasResponse ListReplicas(const store::ClusterView& view,
                                      const rollout::ClusterSnapshot& snapshot,
                                      const std::string& project) {
  v1::ListReplicasResponse response;
  const auto add = [&](const v1::Replica& replica) {
    auto& entry = *response.add_replicas();
    *entry.mutable_replica() = replica;
    entry.set_machine(view.MachineName(replica.machine_id()));
    entry.set_leftover(IsLeftover(view, replica));
    *entry.mutable_status() = snapshot.StatusOf(replica);
    // A rollout writes a replica's record some time before it has the container made.
    if (entry.status().state() == v1::ReplicaStatus::STATE_MISSING &&
        replica.phase() == v1::Replica::PHASE_STARTING &&
        view.OpenRollout(replica.project()) != nullptr)
      entry.mutable_status()->set_state(v1::ReplicaStatus::STATE_STARTING);
    if (entry.status().state() == v1::ReplicaStatus::STATE_UNKNOWN) {
      entry.mutable_status()->MergeFrom(view.statuses.Get(store::keys::StatusId(replica)));
      entry.mutable_status()->set_state(v1::ReplicaStatus::STATE_UNKNOWN);
      entry.mutable_status()->set_suspended(snapshot.IsSuspended(view, replica));
      ExplainIfImmovable(view, entry);
    }
  };
  for (const auto& [name, row] : view.ReplicasOf(project)) add(row.value);
  for (const auto& [id, row] : view.one_offs.rows) {
    // The one-off's machine may have removed it, and not yet told the store.
    const bool gone = snapshot.StatusOf(row.value).state() == v1::ReplicaStatus::STATE_MISSING;
    if (!gone && (project.empty() || row.value.project() == project)) add(row.value);
  }
  const auto sort_key = [](const v1::ListReplicasResponse::Entry* entry) {
    const v1::Replica& replica = entry->replica();
    return std::make_tuple(std::cref(replica.project()), std::cref(replica.service()),
                           replica.slot(), replica.revision());
  };
  std::sort(response.mutable_replicas()->pointer_begin(),
            response.mutable_replicas()->pointer_end(),
            [&](const auto* a, const auto* b) { return sort_key(a) < sort_key(b); });
  *response.mutable_notices() = ListingWarnings(view, snapshot);
  return response;
}

absl::StatusOr<v1::ServiceDetails> InspectService(const store::ClusterView& view,
                                                  const rollout::ClusterSnapshot& snapshot,
                                                  const v1::ServiceName& request) {
  const std::string& project = request.project();
  const std::string& name = request.service();
  UC_RETURN_IF_ERROR(ValidateProjectName(project));
  const v1::ListServicesResponse list = ListServices(view, snapshot, project);
  const auto found =
      std::ranges::find(list.services(), name, &v1::ListServicesResponse::Entry::service);
  if (found == list.services().end()) {
    return absl::NotFoundError(
        absl::StrCat("the project ", project, " has no service ", QuoteInput(name)));
  }
  v1::ServiceDetails details;
  *details.mutable_service() = *found;
  *details.mutable_notices() = ListingWarnings(view, snapshot);
  AddMaintenanceNote(view, project, name, *details.mutable_notices());
  uint64_t latest = 0;
  const v1::ListReplicasResponse replicas = ListReplicas(view, snapshot, project);
  for (const auto& entry : replicas.replicas()) {
    if (entry.replica().service() != name) continue;
    latest = std::max(latest, entry.replica().revision());
    if (!entry.leftover()) *details.add_replicas() = entry;
  }
  const uint64_t revision = found->revision() == 0 ? latest : found->revision();
  for (const v1::FieldChange& field : plan::Diff(
           v1::ServiceSpec(), view.specs.Get(store::keys::SpecId(project, revision, name)))) {
    v1::ServiceDetails::Setting& setting = *details.add_settings();
    setting.set_field(field.field());
    setting.set_value(field.after());
  }
  return details;
}

v1::ResolveContext MakeResolveContext(const store::ClusterView& view, const std::string& project) {
  v1::ResolveContext context;
  const std::string& domain = view.settings.Get("").domain();
  context.set_cluster_domain(domain);
  // After `uc down`, every warning is new again.
  if (const v1::ProjectRecord& record = view.projects.Get(project); !record.services().empty())
    *context.mutable_warning_digests() = record.warning_digests();
  std::vector<v1::Machine> machines = view.ActiveMachines();
  std::stable_partition(machines.begin(), machines.end(),
                        [&](const v1::Machine& one) { return view.IsLive(one.id()); });
  for (const v1::Machine& machine : machines) context.add_machines(machine.name());
  for (const auto& [service, spec] : store::SpecsOf(view, project, view.projects.Get(project))) {
    (*context.mutable_pins())[service] = spec->container().image();
    if (spec->local_image()) context.add_local_pins(service);
    for (const v1::Hook& step : spec->container().pre_start()) {
      if (step.image().empty()) continue;
      v1::Hook& pin = *(*context.mutable_pre_start_pins())[service].add_steps();
      pin.set_image(step.image());
      pin.set_local_image(step.local_image());
    }
    *(*context.mutable_pin_platforms())[service].mutable_values() = spec->placement().platforms();
  }
  revisions::ApplyPushes(view, project, context);
  for (const plan::Claim& claim : rollout::ListClaims(view)) {
    if (domain.empty() || !absl::EndsWith(claim.port.hostname(), "." + domain)) continue;
    if (claim.project == project && BorrowsHostname(claim.port, project, claim.service)) continue;
    auto& holder = (*context.mutable_hostnames())[claim.port.hostname()];
    holder.set_project(claim.project);
    holder.set_service(claim.service);
  }
  return context;
}

}  // namespace uc::control
