#include "machine/ingress/router/service_routes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "machine/host/ports/ports.h"
#include "machine/ingress/router/address_routes.h"
#include "machine/ingress/router/http_routes.h"
#include "machine/ingress/router/replica_names.h"
#include "resolver/joins.h"
#include "resolver/network_names.h"
#include "resolver/port_syntax.h"

namespace uc::router {
namespace {

using Member = routes::RoutingTable::Member;

// A replica's record, with what its status says about routing to it.
struct ReplicaState {
  const v1::Replica* record;
  std::optional<Ipv4Address> address;
  // Whether the replica's address is that of its machine.
  bool on_host = false;
  // Set if the replica could take traffic.
  std::optional<Member> ready;
};

const v1::ReplicaStatus& StatusOf(const v1::Replica& replica, const store::ClusterView& view,
                                  const ObservedStatuses& observed) {
  const v1::ReplicaStatus& stored = view.statuses.Get(store::keys::StatusId(replica));
  const auto machine = observed.statuses.find(replica.machine_id());
  if (machine == observed.statuses.end()) return stored;
  const auto seen = machine->second.find(replica.name());
  if (seen == machine->second.end()) return v1::ReplicaStatus::default_instance();
  // A daemon that has just started has not observed its containers yet, so the stored status is
  // better.
  return seen->second.state() == v1::ReplicaStatus::STATE_UNKNOWN &&
                 stored.address() == seen->second.address()
             ? stored
             : seen->second;
}

ReplicaState MakeReplicaState(const v1::Replica& record, const store::ClusterView& view,
                              const ObservedStatuses& observed) {
  const v1::Machine& machine = view.machines.Get(record.machine_id());
  const v1::ReplicaStatus& status = StatusOf(record, view, observed);
  ReplicaState replica = {.record = &record};
  const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(status.address());
  if (!address.ok()) return replica;
  replica.address = *address;
  const absl::StatusOr<Ipv4Prefix> subnet = Ipv4Prefix::Parse(machine.subnet());
  replica.on_host = subnet.ok() && *address == ports::MachineAddress(*subnet);
  if (record.role() == v1::Replica::ROLE_SERVER &&
      status.state() == v1::ReplicaStatus::STATE_RUNNING &&
      machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
      !observed.dead.contains(machine.id())) {
    replica.ready = {*address, machine.id(), machine.name()};
  }
  return replica;
}

// Returns the phase whose ready replicas get the traffic.
v1::Replica::Phase ServingPhase(const std::vector<ReplicaState>& replicas) {
  bool any_routed = false;
  for (const ReplicaState& replica : replicas) {
    if (replica.record->phase() != v1::Replica::PHASE_ROUTED) continue;
    if (replica.ready) return v1::Replica::PHASE_ROUTED;
    any_routed = true;
  }
  return any_routed ? v1::Replica::PHASE_DRAINING : v1::Replica::PHASE_ROUTED;
}

std::vector<ServerReplica> ServersAmong(const std::vector<ReplicaState>& replicas,
                                        v1::Replica::Phase serving, const store::ClusterView& view,
                                        const ObservedStatuses& observed) {
  std::vector<ServerReplica> servers;
  for (const ReplicaState& replica : replicas) {
    const v1::Replica& record = *replica.record;
    if (record.role() != v1::Replica::ROLE_SERVER) continue;
    servers.push_back(
        {.record = &record,
         .status = &StatusOf(record, view, observed),
         .unreachable = replica.address && observed.dead.contains(record.machine_id()),
         .serving = replica.ready && record.phase() == serving ? replica.address : std::nullopt});
  }
  return servers;
}

template <typename Holder>
std::set<std::string> NamesOf(const std::string& name, const Holder& holder) {
  std::set<std::string> names = {absl::AsciiStrToLower(name)};
  for (const std::string& alias : holder.aliases()) names.insert(absl::AsciiStrToLower(alias));
  return names;
}

// Adds the names and forwarded ports of a spec or a replica, and `member` to each if there is one.
template <typename Holder>
void AddRoutes(const std::string& name, const Holder& holder, const std::optional<Member>& member,
               ServiceRoutes& routes) {
  for (const std::string& one : NamesOf(name, holder)) {
    std::vector<Member>& members = routes.names[one];
    if (member) members.push_back(*member);
  }
  for (const v1::PortSpec& port : holder.ports()) {
    if (!IsForwarded(port)) continue;
    std::vector<routes::Backend>& backends = routes.ports[PortOf(port)];
    if (member) {
      backends.push_back({member->address, static_cast<uint16_t>(port.container_port())});
    }
  }
}

void AddSnippetBackends(const std::vector<ReplicaState>& replicas, ServiceRoutes& routes) {
  std::map<uint16_t, std::map<v1::Replica::Phase, std::set<const ReplicaState*>>> by_port;
  for (const ReplicaState& replica : replicas) {
    for (const v1::PortSpec& port : replica.record->ports()) {
      if (replica.ready && port.mode() == v1::PortSpec::MODE_SNIPPET &&
          port.container_port() != 0) {
        by_port[port.container_port()][replica.record->phase()].insert(&replica);
      }
    }
  }
  for (auto& [port, phases] : by_port) {
    const auto& routed = phases[v1::Replica::PHASE_ROUTED];
    for (const auto* replica : routed.empty() ? phases[v1::Replica::PHASE_DRAINING] : routed) {
      for (const std::string& name : NamesOf(replica->record->service(), *replica->record)) {
        routes.snippet_backends[name].push_back({replica->ready->address, port});
      }
    }
  }
}

// Adds the newest snippet of a routed replica, or else the committed snippet.
void AddSnippet(const ServiceId& id, uint64_t committed, const std::vector<ReplicaState>& replicas,
                const store::ClusterView& view, ServiceRoutes& routes) {
  uint64_t routed = 0;
  for (const ReplicaState& replica : replicas) {
    if (replica.record->phase() != v1::Replica::PHASE_ROUTED) continue;
    routed = std::max(routed, replica.record->snippet_revision());
  }
  const uint64_t revision = routed != 0 ? routed : committed;
  const v1::ServiceSpec& spec = view.specs.Get(store::keys::SpecId(id.first, revision, id.second));
  if (spec.caddyfile().empty()) return;
  routes.snippet = SnippetOf(id, spec.caddyfile(), spec.ports());
  routes.snippet_rank = {routed != 0, revision};
}

void AddLocal(const store::ClusterView& view, const ReplicaState& replica, ServiceRoutes& routes) {
  const v1::Replica& record = *replica.record;
  const bool retired = record.phase() == v1::Replica::PHASE_RETIRED;
  if (replica.address && !(retired && replica.on_host))
    routes.local_addresses.insert(*replica.address);
  const v1::ServiceSpec& spec =
      view.specs.Get(store::keys::SpecId(record.project(), record.revision(), record.service()));
  if (replica.address && !replica.on_host && !spec.container().dns().empty())
    routes.own_name_servers.insert(*replica.address);
  if (retired) return;
  for (const v1::PortSpec& port : record.ports()) {
    if (port.mode() == v1::PortSpec::MODE_HOST) routes.own_ports.insert(PortOf(port));
  }
}

// A change of links replaces no container, so the newer of the two specs counts.
void AddExternalLinks(const store::ClusterView& view, const ReplicaState& replica,
                      uint64_t committed, ServiceRoutes& routes) {
  if (!replica.address || replica.on_host) return;
  const v1::Replica& record = *replica.record;
  const v1::ServiceSpec& spec = view.specs.Get(store::keys::SpecId(
      record.project(), std::max(committed, record.revision()), record.service()));
  for (const auto& [alias, target] : spec.external_links())
    routes.external_links[*replica.address][absl::AsciiStrToLower(alias)] =
        absl::AsciiStrToLower(target);
}

// Keeps a name that the service is about to get from meaning another project's service until then.
// A name with a dot may be the internet's, which has to work meanwhile.
void ReserveNames(const std::string& name, const v1::ServiceSpec& pending, ServiceRoutes& routes) {
  for (const std::string& one : NamesOf(name, pending)) {
    if (!absl::StrContains(one, '.')) routes.names.try_emplace(one);
  }
}

std::vector<AddressedService::Replica> AddressedReplicas(const std::vector<ReplicaState>& replicas,
                                                         const store::ClusterView& view,
                                                         const ObservedStatuses& observed,
                                                         const std::string& machine_id) {
  const v1::Replica::Phase serving = ServingPhase(replicas);
  std::vector<AddressedService::Replica> addressed;
  for (const ReplicaState& replica : replicas) {
    const v1::Replica& record = *replica.record;
    if (!replica.address || record.role() != v1::Replica::ROLE_SERVER ||
        record.phase() >= v1::Replica::PHASE_RETIRED) {
      continue;
    }
    const v1::ReplicaStatus& status = StatusOf(record, view, observed);
    const bool starting = record.phase() != v1::Replica::PHASE_DRAINING &&
                          !observed.dead.contains(record.machine_id()) &&
                          (replica.ready || status.state() == v1::ReplicaStatus::STATE_STARTING ||
                           status.awaits_calls());
    addressed.push_back({.record = &record,
                         .address = *replica.address,
                         .serving = replica.ready && record.phase() == serving,
                         .starting = starting,
                         .awaits_calls = starting && status.awaits_calls(),
                         .local = record.machine_id() == machine_id});
  }
  return addressed;
}

}  // namespace

const v1::RolloutRecord* PendingRollout(const store::ClusterView& view,
                                        const std::string& project) {
  return view.IsPaused(project) ? view.LastRollout(project) : view.OpenRollout(project);
}

const v1::ServiceSpec* PendingSpec(const store::ClusterView& view, const ServiceId& id) {
  const auto& [project, name] = id;
  const v1::RolloutRecord* rollout = PendingRollout(view, project);
  if (rollout == nullptr || !rollout->target().services().contains(name) ||
      std::ranges::count(rollout->services(), name) == 0) {
    return nullptr;
  }
  return view.specs.Find(store::keys::SpecId(project, rollout->target().services().at(name), name));
}

ServiceRoutes RoutesOfService(const ServiceId& id, const std::vector<const v1::Replica*>& replicas,
                              const store::ClusterView& view, const ObservedStatuses& observed,
                              const std::string& machine_id) {
  const auto& [project, name] = id;
  const auto& revisions = view.projects.Get(project).services();
  const uint64_t revision = revisions.contains(name) ? revisions.at(name) : 0;
  const v1::ServiceSpec& committed = view.specs.Get(store::keys::SpecId(project, revision, name));
  std::vector<ReplicaState> seen;
  seen.reserve(replicas.size());
  for (const v1::Replica* record : replicas)
    seen.push_back(MakeReplicaState(*record, view, observed));

  ServiceRoutes routes;
  if (revision != 0) AddRoutes(name, committed, std::nullopt, routes);
  AddSnippetBackends(seen, routes);
  AddSnippet(id, revision, seen, view, routes);
  const v1::Replica::Phase serving = ServingPhase(seen);
  const std::vector<ServerReplica> servers = ServersAmong(seen, serving, view, observed);
  AddHttpRoutes(id, servers, view, routes);
  std::vector<NamedReplica> named;
  for (const ReplicaState& replica : seen) {
    const v1::Replica& record = *replica.record;
    // The owner of a network alone decides what its address can reach and resolve.
    const bool owns_address = !JoinsNetwork(record);
    if (owns_address && record.machine_id() == machine_id) {
      AddLocal(view, replica, routes);
      AddExternalLinks(view, replica, revision, routes);
    }
    if (owns_address && replica.address && !replica.on_host) {
      // A replica keeps its old networks until the commit, because its peers may not have moved
      // yet.
      routes::Networks& networks = routes.networks[*replica.address];
      networks.merge(NetworkNames(project, record.networks()));
      if (revision != 0) networks.merge(NetworkNames(project, committed.networks()));
      named.push_back({&record, &StatusOf(record, view, observed), *replica.address,
                       replica.ready && record.phase() == serving});
      if (record.machine_id() == machine_id && record.internal() &&
          (revision == 0 || committed.internal())) {
        routes.internal.insert(*replica.address);
      }
    }
    if (record.phase() < v1::Replica::PHASE_RETIRED && record.role() == v1::Replica::ROLE_SERVER)
      AddRoutes(name, record, record.phase() == serving ? replica.ready : std::nullopt, routes);
  }
  const v1::ServiceSpec* pending = PendingSpec(view, id);
  // A new service has its address before its first replica, for the callers that start earlier.
  if (pending != nullptr && revision == 0) ReserveNames(name, *pending, routes);
  AddAddressRoutes({.id = id,
                    .revision = revision,
                    .pending = pending,
                    .replicas = AddressedReplicas(seen, view, observed, machine_id),
                    .hold = HoldOf(id, servers, view) > absl::ZeroDuration()},
                   view, routes);
  AddReplicaNames(named, routes);
  if (pending != nullptr) ReserveNames(name, *pending, routes);
  return routes;
}

routes::RoutingTable::Snippet SnippetOf(
    const ServiceId& id, const std::string& text,
    const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports) {
  routes::RoutingTable::Snippet snippet = {id.first, id.second, text};
  for (const v1::PortSpec& port : ports) {
    if (port.mode() == v1::PortSpec::MODE_SNIPPET) snippet.sites.insert(SiteOf(port));
  }
  return snippet;
}

routes::RoutingTable::Site SiteOf(const v1::PortSpec& port) {
  return {.https = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS,
          .port = PublishedPort(port),
          .hostname = port.hostname()};
}

routes::RoutingTable::Port PortOf(const v1::PortSpec& port) {
  return {.udp = port.protocol() == v1::PortSpec::PROTOCOL_UDP, .number = PublishedPort(port)};
}

}  // namespace uc::router
