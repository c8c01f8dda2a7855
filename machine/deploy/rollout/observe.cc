#include "machine/deploy/rollout/observe.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/admission/service_addresses.h"
#include "machine/deploy/plan/claims.h"
#include "resolver/traits.h"

namespace uc::rollout {
namespace {

constexpr absl::Duration kSnapshotTimeout = absl::Seconds(3);

std::string WhyUnavailable(const store::ClusterView& view, const ClusterSnapshot& snapshot,
                           const v1::Machine& machine) {
  if (snapshot.assumed.contains(machine.id()))
    return view.IsLive(machine.id()) ? "" : "it has lost touch with the cluster";
  const auto reply = snapshot.replies.find(machine.id());
  if (reply == snapshot.replies.end()) return "it is not an active member";
  if (!reply->second.has_payload()) return reply->second.status().message();
  if (!view.IsLive(machine.id())) return "it is cut off from the cluster's store";
  return reply->second.payload().inspect_replicas().engine_error();
}

// Returns the machine's report, or null if the machine gave no reliable one.
const v1::InspectReplicasResponse* ReportOf(const ClusterSnapshot& snapshot,
                                            const std::string& machine_id) {
  const auto reply = snapshot.replies.find(machine_id);
  if (reply == snapshot.replies.end() || !reply->second.has_payload()) return nullptr;
  const v1::InspectReplicasResponse& report = reply->second.payload().inspect_replicas();
  return report.engine_error().empty() ? &report : nullptr;
}

std::vector<plan::ObservedMachine> ObserveMachines(const store::ClusterView& view,
                                                   const ClusterSnapshot& snapshot) {
  std::map<std::string, plan::ObservedMachine> by_id;
  for (const auto& [name, row] : view.replicas.rows) {
    plan::ObservedMachine& machine = by_id[row.value.machine_id()];
    ++machine.replicas;
    if (plan::IsRetired(row.value)) continue;
    const v1::Resources& resources = SpecOf(view, row.value).container().resources();
    machine.reserved.nano_cpus += resources.reserved_nano_cpus();
    machine.reserved.memory_bytes += resources.reserved_memory_bytes();
  }
  std::vector<plan::ObservedMachine> machines;
  for (const auto& [id, row] : view.machines.rows) {
    plan::ObservedMachine& machine = machines.emplace_back(by_id[id]);
    machine.id = id;
    machine.name = row.value.name();
    machine.unavailable_reason = WhyUnavailable(view, snapshot, row.value);
    machine.evicted = row.value.membership() >= v1::Machine::MEMBERSHIP_EVICTED;
    machine.cordoned = row.value.has_cordon();
    machine.spot = row.value.spot();
    machine.ingress = row.value.ingress();
    machine.platform = row.value.platform();
    machine.labels.insert(row.value.labels().begin(), row.value.labels().end());
    if (const auto* report = ReportOf(snapshot, id)) {
      machine.capacity = {report->nano_cpus(), report->memory_bytes()};
      machine.filled_paths.insert(report->filled_paths().begin(), report->filled_paths().end());
      machine.taken_names.insert(report->taken_names().begin(), report->taken_names().end());
    }
  }
  std::ranges::sort(machines, {}, &plan::ObservedMachine::name);
  return machines;
}

// Returns the name under which to show a machine that holds data. A removed machine goes by its id
// once another machine has taken its name, as in `uc volume ls`.
std::string HolderName(const store::ClusterView& view, const std::string& id,
                       const std::string& old_name) {
  const bool by_old_name =
      view.machines.Find(id) == nullptr && view.FindMachine(old_name) == nullptr;
  return by_old_name ? old_name : view.MachineName(id);
}

// A machine that answers is believed about its volumes. For other machines, the volume locations in
// the store are used.
plan::VolumeHolders ObserveVolumes(const store::ClusterView& view,
                                   const ClusterSnapshot& snapshot) {
  plan::VolumeHolders volumes;
  for (const auto& [id, row] : view.machines.rows) {
    const auto* report = ReportOf(snapshot, id);
    if (report == nullptr) continue;
    for (const std::string& volume : report->volumes()) volumes[volume][id] = row.value.name();
  }
  for (const auto& [id, row] : view.volume_locations.rows) {
    const v1::VolumeLocation& location = row.value;
    if (ReportOf(snapshot, location.machine_id()) != nullptr) continue;
    volumes[location.volume()][location.machine_id()] =
        HolderName(view, location.machine_id(), location.machine());
  }
  return volumes;
}

plan::VolumeHolders ObserveVanished(const store::ClusterView& view,
                                    const plan::VolumeHolders& volumes) {
  plan::VolumeHolders vanished;
  for (const auto& [id, row] : view.volume_locations.rows) {
    const v1::VolumeLocation& location = row.value;
    const auto holders = volumes.find(location.volume());
    if (location.made() &&
        (holders == volumes.end() || !holders->second.contains(location.machine_id())))
      vanished[location.volume()][location.machine_id()] = view.MachineName(location.machine_id());
  }
  return vanished;
}

std::vector<plan::PathUse> ObservePaths(const store::ClusterView& view,
                                        const ClusterSnapshot& snapshot) {
  std::vector<plan::PathUse> uses;
  for (const auto& [id, row] : view.path_locations.rows) {
    const v1::PathLocation& location = row.value;
    const auto* report = ReportOf(snapshot, location.machine_id());
    const bool empty = report != nullptr && snapshot.paths.contains(location.path()) &&
                       std::ranges::count(report->filled_paths(), location.path()) == 0;
    uses.push_back({location.path(), location.machine_id(),
                    HolderName(view, location.machine_id(), location.machine()), location.project(),
                    location.service(), location.writable(), empty});
  }
  return uses;
}

// `uc start` needs no quorum, so a container that is only suspended may be running again.
bool IsStoppedForGood(const v1::ReplicaStatus& status) {
  return !status.suspended() && (status.state() == v1::ReplicaStatus::STATE_STOPPED ||
                                 status.state() == v1::ReplicaStatus::STATE_COMPLETED ||
                                 status.state() == v1::ReplicaStatus::STATE_MISSING);
}

std::map<std::string, std::set<std::string>> ObserveLastSeen(const store::ClusterView& view,
                                                             const std::string& project) {
  std::map<std::string, std::set<std::string>> seen;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const v1::Replica& replica = row.value;
    // A status does not say which generation it describes, so only the first generation's is
    // trusted.
    const bool stopped =
        replica.life() == 0 && IsStoppedForGood(view.statuses.Get(store::keys::StatusId(replica)));
    if (replica.role() == v1::Replica::ROLE_SERVER && !stopped)
      seen[replica.service()].insert(replica.machine_id());
  }
  // Only the name of a removed replica is left to tell its service: PROJECT.SERVICE.SLOT.rREVISION.
  for (const auto& [id, machine] : view.machines.rows) {
    const std::string prefix = absl::StrCat(id, "/", project, ".");
    for (const auto& [key, row] : view.statuses.Under(prefix)) {
      if (view.replicas.rows.contains(row.value.name()) || IsStoppedForGood(row.value)) continue;
      const std::vector<std::string> parts = absl::StrSplit(key.substr(prefix.size()), '.');
      if (uint32_t slot = 0; parts.size() >= 3 && absl::SimpleAtoi(parts[parts.size() - 2], &slot))
        seen[absl::StrJoin(parts.begin(), parts.end() - 2, ".")].insert(id);
    }
  }
  return seen;
}

std::map<std::string, std::vector<plan::ObservedReplica>> ObserveReplicas(
    const store::ClusterView& view, const ClusterSnapshot& snapshot, const std::string& project) {
  std::map<std::string, std::vector<plan::ObservedReplica>> replicas;
  std::map<const v1::ServiceSpec*, std::shared_ptr<const v1::ContainerSpec>> containers;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const v1::Replica& replica = row.value;
    const v1::ServiceSpec& spec = SpecOf(view, replica);
    auto& container = containers[&spec];
    if (container == nullptr) container = std::make_shared<v1::ContainerSpec>(spec.container());
    const v1::ReplicaStatus status = snapshot.StatusOf(replica);
    const bool at_rest =
        plan::IsRetired(replica) && (status.state() == v1::ReplicaStatus::STATE_STOPPED ||
                                     status.state() == v1::ReplicaStatus::STATE_MISSING);
    plan::ObservedReplica& observed = replicas[replica.service()].emplace_back(
        plan::ObservedReplica{.replica = replica,
                              .state = status.state(),
                              .container = container,
                              .committed = IsCommitted(view, replica),
                              .may_have_run = !at_rest || status.has_started_at(),
                              .suspended = snapshot.IsSuspended(view, replica)});
    for (const auto* known : {&status, &view.statuses.Get(store::keys::StatusId(replica))}) {
      observed.writable_volumes.insert(known->writable_volumes().begin(),
                                       known->writable_volumes().end());
    }
    const v1::ReplicaStatus& last = status.state() == v1::ReplicaStatus::STATE_UNKNOWN
                                        ? view.statuses.Get(store::keys::StatusId(replica))
                                        : status;
    observed.completed = last.state() == v1::ReplicaStatus::STATE_COMPLETED;
    observed.serves = last.serves();
    observed.restarts = last.restarts();
    observed.idle_ports = {last.idle_ports().begin(), last.idle_ports().end()};
    if (replica.snippet_revision() == 0) continue;
    const v1::ServiceSpec& routed = SpecOf(view, replica, replica.snippet_revision());
    observed.caddyfile = routed.caddyfile();
    observed.http = routed.http();
    observed.endpoint_mode = routed.endpoint_mode();
  }
  return replicas;
}

}  // namespace

void ClusterSnapshot::Add(const v1::MachineReply& reply) {
  replies[reply.machine_id()] = reply;
  for (const v1::ReplicaStatus& status : reply.payload().inspect_replicas().replicas()) {
    statuses[status.name()] = status;
  }
}

v1::ReplicaStatus ClusterSnapshot::StatusOf(const v1::Replica& replica) const {
  if (const auto found = statuses.find(replica.name()); found != statuses.end())
    return found->second;
  v1::ReplicaStatus status;
  status.set_name(replica.name());
  const auto reply = replies.find(replica.machine_id());
  if (reply != replies.end() && reply->second.has_payload())
    status.set_state(v1::ReplicaStatus::STATE_MISSING);
  return status;
}

bool ClusterSnapshot::IsSuspended(const store::ClusterView& view,
                                  const v1::Replica& replica) const {
  const auto found = statuses.find(replica.name());
  return found == statuses.end() ? view.IsSuspended(replica) : found->second.suspended();
}

void ClusterSnapshot::AssumeTheRest(const store::ClusterView& view, const std::string& project) {
  for (const auto& [id, row] : view.machines.rows) {
    if (row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE && !replies.contains(id))
      assumed.insert(id);
  }
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    const v1::ReplicaStatus* status = view.statuses.Find(store::keys::StatusId(row.value));
    const std::string& machine_id = row.value.machine_id();
    if (status != nullptr && assumed.contains(machine_id) && view.IsLive(machine_id))
      statuses[name] = *status;
  }
}

v1::Query SnapshotQuery(const store::ClusterView& view, const std::string& project,
                        ClusterSnapshot::Purpose purpose, const v1::Deployment& desired) {
  v1::Query query;
  v1::InspectReplicasRequest& request = *query.mutable_inspect_replicas();
  request.set_project(project);
  if (purpose == ClusterSnapshot::kForListing) return query;
  request.set_with_capacity(true);
  std::set<std::string> paths;
  const auto add_paths = [&](const v1::ServiceSpec& spec) {
    for (const auto& [path, writable] : MachinePaths(spec.container())) paths.insert(path);
  };
  for (const v1::ServiceSpec& spec : desired.services()) {
    add_paths(spec);
    if (!spec.container_name().empty()) request.add_container_names(spec.container_name());
  }
  for (const auto& [id, row] : view.specs.Under(project + "/")) add_paths(row.value);
  request.mutable_paths()->Add(paths.begin(), paths.end());
  return query;
}

void AskMachines(const store::Mirror& mirror, peers::Peers& peers, const v1::Query& query,
                 const std::set<std::string>& machine_ids, ClusterSnapshot& snapshot) {
  std::vector<peers::Recipient> recipients;
  mirror.Read([&](const store::ClusterView& view) {
    for (const std::string& id : machine_ids) {
      const v1::Machine& machine = view.machines.Get(id);
      if (machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE && !snapshot.replies.contains(id))
        recipients.push_back(peers::RecipientFor(view, machine, kSnapshotTimeout));
    }
  });
  const auto& paths = query.inspect_replicas().paths();
  snapshot.paths.insert(paths.begin(), paths.end());
  for (const v1::MachineReply& reply : peers::Broadcast(peers, recipients, query))
    snapshot.Add(reply);
}

std::set<std::string> AllMachineIds(const store::ClusterView& view) {
  std::set<std::string> ids;
  for (const auto& [id, row] : view.machines.rows) ids.insert(ids.end(), id);
  return ids;
}

std::set<std::string> MachinesOfProject(const store::ClusterView& view,
                                        const std::string& project) {
  std::set<std::string> ids;
  for (const auto& [name, row] : view.ReplicasOf(project)) ids.insert(row.value.machine_id());
  for (const auto& [id, row] : view.one_offs.rows) {
    if (row.value.project() == project) ids.insert(row.value.machine_id());
  }
  return ids;
}

ClusterSnapshot TakeSnapshot(const store::Mirror& mirror, peers::Peers& peers,
                             const std::string& project, ClusterSnapshot::Purpose purpose) {
  const auto [query, machine_ids] = mirror.Read([&](const store::ClusterView& view) {
    const bool all = purpose == ClusterSnapshot::kForPlanning || project.empty();
    return std::pair(SnapshotQuery(view, project, purpose),
                     all ? AllMachineIds(view) : MachinesOfProject(view, project));
  });
  ClusterSnapshot snapshot;
  AskMachines(mirror, peers, query, machine_ids, snapshot);
  return snapshot;
}

const v1::ServiceSpec& SpecOf(const store::ClusterView& view, const v1::Replica& replica,
                              std::optional<uint64_t> revision) {
  return view.specs.Get(store::keys::SpecId(
      replica.project(), revision.value_or(replica.revision()), replica.service()));
}

bool IsCommitted(const store::ClusterView& view, const v1::Replica& replica) {
  const auto& services = view.projects.Get(replica.project()).services();
  const auto committed = services.find(replica.service());
  return committed != services.end() && replica.revision() <= committed->second;
}

plan::ClusterState Observe(const store::ClusterView& view, const ClusterSnapshot& snapshot,
                           const std::string& project) {
  plan::ClusterState state = {.machines = ObserveMachines(view, snapshot),
                              .claims = ListClaims(view),
                              .volumes = ObserveVolumes(view, snapshot),
                              .replicas = ObserveReplicas(view, snapshot, project)};
  state.last_seen_on = ObserveLastSeen(view, project);
  state.paths = ObservePaths(view, snapshot);
  state.vanished_volumes = ObserveVanished(view, state.volumes);
  for (const auto& [name, row] : view.projects.rows) state.origins[name] = row.value.origin();
  const v1::ProjectRecord& head = view.projects.Get(project);
  state.acme = !store::EffectiveAcmeSettings(view.ingress_settings.Get("")).directory().empty();
  state.revision = head.revision();
  const v1::RolloutRecord* last = view.LastRollout(project);
  state.next_revision = (last == nullptr ? head.revision() : last->revision()) + 1;
  state.unaddressed_services = admission::UnaddressedServices(view, project, head);
  state.rollout_open = view.OpenRollout(project) != nullptr;
  state.rollout_paused = view.IsPaused(project);
  for (const auto& [service, spec] : store::SpecsOf(view, project, head))
    state.committed[service] = *spec;
  state.spec_revisions.insert(head.services().begin(), head.services().end());
  for (const auto& [service, rollout] : view.UncommittedServices(project))
    state.unsettled_services.insert(service);
  return state;
}

std::vector<plan::Claim> ListClaims(const store::ClusterView& view) {
  std::vector<plan::Claim> claims;
  std::set<std::tuple<std::string, std::string, std::string, std::string>> seen;
  const auto add = [&](const plan::Claim& claim) {
    if (seen.emplace(claim.project, claim.service, claim.port.SerializeAsString(), claim.machine_id)
            .second) {
      claims.push_back(claim);
    }
  };
  const auto add_revision = [&](const std::string& project, const v1::ProjectRecord& revision) {
    for (const auto& [service, spec] : store::SpecsOf(view, project, revision)) {
      for (const v1::PortSpec& port : spec->ports()) {
        if (!plan::IsHostPort(port)) add({project, service, port});
      }
    }
  };
  const auto add_replica = [&](const v1::Replica& replica) {
    for (const v1::PortSpec& port : replica.ports()) {
      add({replica.project(), replica.service(), port,
           plan::IsHostPort(port) ? replica.machine_id() : ""});
    }
  };
  const v1::IngressSettings& global = view.ingress_settings.Get("");
  for (const v1::PortSpec& site : global.sites()) add({.port = site});
  for (const auto& [project, row] : view.projects.rows) add_revision(project, row.value);
  for (const auto& [name, row] : view.replicas.rows) {
    const bool restartable =
        row.value.phase() == v1::Replica::PHASE_RETIRED && IsCommitted(view, row.value);
    if (restartable || !plan::IsRetired(row.value)) add_replica(row.value);
  }
  for (const auto& [id, row] : view.rollouts.rows) {
    if (row.value.finished()) continue;
    add_revision(row.value.project(), row.value.target());
    for (const auto& [batch_id, batch] : view.steps.Under(id + "/")) {
      for (const v1::Step& step : batch.value.steps()) {
        if (step.kind() == v1::Step::KIND_START) add_replica(step.replica());
      }
    }
  }
  return claims;
}

}  // namespace uc::rollout
