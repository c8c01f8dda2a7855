#include "machine/traffic/build_routes.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "machine/mesh/mesh.h"
#include "machine/store/ingress_rows.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

using Member = RoutingTable::Member;

constexpr RoutingTable::Port kHttpPort = {.number = 80};
constexpr RoutingTable::Port kHttpsPort = {.number = 443};

const v1::ReplicaStatus& StatusOf(const v1::Replica& replica, const ClusterView& view,
                                  const Sightings& sightings) {
  const v1::ReplicaStatus& stored = view.statuses.Get(keys::StatusId(replica));
  const auto machine = sightings.statuses.find(replica.machine_id());
  if (machine == sightings.statuses.end()) return stored;
  const auto seen = machine->second.find(replica.name());
  if (seen == machine->second.end()) return v1::ReplicaStatus::default_instance();
  // A daemon that has just started has not looked at its containers yet.
  return seen->second.state() == v1::ReplicaStatus::STATE_UNKNOWN &&
                 stored.address() == seen->second.address()
             ? stored
             : seen->second;
}

// What is known of one service.
struct Service {
  struct Replica {
    const v1::Replica* record;
    std::optional<Ipv4Address> address;
    // Its address is its machine's.
    bool on_host = false;
    // Set if it could take traffic.
    std::optional<Member> ready;
  };

  // The phase whose ready replicas get the traffic.
  v1::Replica::Phase ServingPhase() const {
    bool any_routed = false;
    for (const Replica& replica : replicas) {
      if (replica.record->phase() != v1::Replica::PHASE_ROUTED) continue;
      if (replica.ready) return v1::Replica::PHASE_ROUTED;
      any_routed = true;
    }
    return any_routed ? v1::Replica::PHASE_DRAINING : v1::Replica::PHASE_ROUTED;
  }

  // Null if it has not been committed.
  const v1::ServiceSpec* committed = nullptr;
  uint64_t revision = 0;
  std::vector<Replica> replicas;
};

// By project and name.
using Services = std::map<std::pair<std::string, std::string>, Service>;

Services ListServices(const ClusterView& view, const Sightings& sightings) {
  Services services;
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [name, revision] : head.value.services()) {
      services[{project, name}] = {&view.specs.Get(keys::SpecId(project, revision, name)),
                                   revision};
    }
  }
  const auto add = [&](const v1::Replica& record) {
    const v1::Machine& machine = view.machines.Get(record.machine_id());
    const v1::ReplicaStatus& status = StatusOf(record, view, sightings);
    Service::Replica& replica =
        services[{record.project(), record.service()}].replicas.emplace_back();
    replica.record = &record;
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(status.address());
    if (!address.ok()) return;
    replica.address = *address;
    const absl::StatusOr<Ipv4Prefix> subnet = Ipv4Prefix::Parse(machine.subnet());
    replica.on_host = subnet.ok() && *address == MachineAddress(*subnet);
    if (record.role() == v1::Replica::ROLE_SERVER &&
        status.state() == v1::ReplicaStatus::STATE_RUNNING &&
        machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
        !sightings.dead.contains(machine.id())) {
      replica.ready = {*address, machine.id(), machine.name()};
    }
  };
  for (const auto& [name, row] : view.replicas.rows) add(row.value);
  for (const auto& [id, row] : view.one_offs.rows) add(row.value);
  return services;
}

template <typename Routes>
std::set<std::string> NamesOf(const std::string& name, const Routes& routes) {
  std::set<std::string> names = {absl::AsciiStrToLower(name)};
  for (const std::string& alias : routes.aliases()) names.insert(absl::AsciiStrToLower(alias));
  return names;
}

// Adds the names, sites and ports of a spec or a replica, and `member` to each if there is one.
template <typename Routes>
void Add(const std::string& project, const std::string& name, const Routes& routes,
         const std::optional<Member>& member, RoutingTable& table) {
  for (const std::string& one : NamesOf(name, routes)) {
    std::vector<Member>& members = table.names[project][one];
    if (member) members.push_back(*member);
  }
  for (const v1::PortSpec& port : routes.ports()) {
    if (port.mode() == v1::PortSpec::MODE_HOST) continue;
    std::vector<Backend>& backends =
        IsHttp(port) ? table.sites[SiteOf(port)] : table.ports[PortOf(port)];
    // A snippet's site is reached through the snippet, which may guard it, or not at all.
    if (port.mode() == v1::PortSpec::MODE_SNIPPET) continue;
    if (port.protocol() == v1::PortSpec::PROTOCOL_HTTPS)
      table.secure_hostnames.insert(port.hostname());
    if (member) {
      backends.push_back({member->address, static_cast<uint16_t>(port.container_port())});
    }
  }
}

void AddSnippetBackends(const Service& service, RoutingTable& table) {
  std::map<uint16_t, std::map<v1::Replica::Phase, std::set<const Service::Replica*>>> by_port;
  for (const Service::Replica& replica : service.replicas) {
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
      const v1::Replica& record = *replica->record;
      for (const std::string& name : NamesOf(record.service(), record)) {
        table.snippet_backends[{record.project(), name}].push_back({replica->ready->address, port});
      }
    }
  }
}

// The default networks of all projects are joined.
template <typename Names>
void AddNetworks(const std::string& project, const Names& names, Networks& networks) {
  const std::string usual = project + "_default";
  networks.insert(names.begin(), names.end());
  if (names.empty() || std::ranges::count(names, usual) != 0) networks.insert({usual, "*"});
}

void AddLocal(const ClusterView& view, const Service::Replica& replica, RoutingTable& table) {
  const std::string& project = replica.record->project();
  const bool retired = replica.record->phase() == v1::Replica::PHASE_RETIRED;
  if (replica.address && !(retired && replica.on_host)) {
    // Those on the host's network share an address, which must then stand for no one project.
    std::string& known = table.local_projects.try_emplace(*replica.address, project).first->second;
    if (known != project) known.clear();
  }
  const v1::ServiceSpec& spec =
      view.specs.Get(keys::SpecId(project, replica.record->revision(), replica.record->service()));
  if (replica.address && !replica.on_host && !spec.container().dns().empty())
    table.own_name_servers.insert(*replica.address);
  if (retired) return;
  for (const v1::PortSpec& port : replica.record->ports()) {
    if (port.mode() == v1::PortSpec::MODE_HOST) table.own_ports.insert(PortOf(port));
  }
}

template <typename Holder>
RoutingTable::Snippet SnippetOf(const std::string& project, const std::string& service,
                                const std::string& text, const Holder& ports) {
  RoutingTable::Snippet snippet = {project, service, text};
  for (const v1::PortSpec& port : ports) {
    if (port.mode() == v1::PortSpec::MODE_SNIPPET) snippet.sites.insert(SiteOf(port));
  }
  return snippet;
}

// While a site moves from one service to another, a snippet that is routed beats one that is only
// committed, a newer one beats an older, and replicas beat a snippet that is only committed.
void AddSnippets(const ClusterView& view, const Services& services, RoutingTable& table) {
  std::multimap<std::pair<bool, uint64_t>, RoutingTable::Snippet, std::greater<>> candidates;
  for (const auto& [id, service] : services) {
    uint64_t routed = 0;
    for (const Service::Replica& replica : service.replicas) {
      if (replica.record->phase() != v1::Replica::PHASE_ROUTED) continue;
      routed = std::max(routed, replica.record->snippet_revision());
    }
    const uint64_t revision = routed != 0 ? routed : service.revision;
    const v1::ServiceSpec& spec = view.specs.Get(keys::SpecId(id.first, revision, id.second));
    if (spec.caddyfile().empty()) continue;
    candidates.emplace(std::pair(routed != 0, revision),
                       SnippetOf(id.first, id.second, spec.caddyfile(), spec.ports()));
  }
  std::set<RoutingTable::Site> taken;
  for (auto& [rank, snippet] : candidates) {
    const auto is_taken = [&, routed = rank.first](const RoutingTable::Site& site) {
      return taken.contains(site) || (!routed && !table.sites[site].empty());
    };
    if (std::ranges::any_of(snippet.sites, is_taken)) continue;
    taken.insert(snippet.sites.begin(), snippet.sites.end());
    table.snippets.push_back(std::move(snippet));
  }
  if (const v1::IngressSettings global = IngressSettingsIn(view); !global.caddyfile().empty()) {
    table.snippets.push_back(SnippetOf("", "", global.caddyfile(), global.sites()));
    for (const RoutingTable::Site& site : table.snippets.back().sites) table.sites[site];
  }
  std::ranges::sort(table.snippets, {}, [](const RoutingTable::Snippet& snippet) {
    return std::tie(snippet.project, snippet.service);
  });
}

// Leaves to Caddy what is Caddy's, and a port that is changing hands to whoever can serve it.
void SharePorts(bool has_caddy, RoutingTable& table) {
  if (has_caddy) {
    if (auto http = table.ports.extract(kHttpPort)) {
      table.sites[{.port = kHttpPort.number}] = std::move(http.mapped());
    }
    table.ports.erase(kHttpsPort);
    for (const auto& [site, backends] : table.sites) table.own_ports.insert({.number = site.port});
  }
  std::erase_if(table.ports, [&](const auto& entry) {
    return entry.second.empty() && table.own_ports.contains(entry.first);
  });
}

// A write raises the highest revision, and a delete alone lowers the count.
template <typename Message>
std::string StampOf(const Table<Message>& table) {
  int64_t highest = 0;
  for (const auto& [id, row] : table.rows) highest = std::max(highest, row.mod_revision);
  return absl::StrCat(table.rows.size(), "@", highest, " ");
}

}  // namespace

RoutingTable BuildRoutes(const ClusterView& view, const Sightings& sightings,
                         const std::string& machine_id) {
  RoutingTable table;
  const Services services = ListServices(view, sightings);
  for (const auto& [id, service] : services) {
    const auto& [project, name] = id;
    if (service.committed != nullptr) Add(project, name, *service.committed, std::nullopt, table);
    AddSnippetBackends(service, table);
    const v1::Replica::Phase serving = service.ServingPhase();
    for (const Service::Replica& replica : service.replicas) {
      const v1::Replica& record = *replica.record;
      if (record.machine_id() == machine_id) AddLocal(view, replica, table);
      if (replica.address && !replica.on_host) {
        // It keeps its old networks until the commit, for its peers may not have moved yet.
        Networks& networks = table.networks[*replica.address];
        AddNetworks(project, record.networks(), networks);
        if (service.committed != nullptr)
          AddNetworks(project, service.committed->networks(), networks);
      }
      if (record.phase() >= v1::Replica::PHASE_RETIRED ||
          record.role() != v1::Replica::ROLE_SERVER) {
        continue;
      }
      Add(project, name, record, record.phase() == serving ? replica.ready : std::nullopt, table);
    }
  }
  AddSnippets(view, services, table);
  SharePorts(view.machines.Get(machine_id).ingress(), table);
  return table;
}

std::string RoutesStamp(const ClusterView& view, const Sightings& sightings) {
  std::string stamp = absl::StrCat(
      StampOf(view.machines), StampOf(view.projects), StampOf(view.specs), StampOf(view.replicas),
      StampOf(view.one_offs), StampOf(view.statuses), view.ingress.ModRevision(kIngressSettingsId));
  for (const std::string& id : sightings.dead) absl::StrAppend(&stamp, id, " ");
  for (const auto& [id, statuses] : sightings.statuses) {
    absl::StrAppend(&stamp, "\n", id);
    for (const auto& [name, status] : statuses) {
      absl::StrAppend(&stamp, " ", name, " ", status.state(), " ", status.address());
    }
  }
  return stamp;
}

RoutingTable::Site SiteOf(const v1::PortSpec& port) {
  return {.https = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS,
          .port = PublishedPort(port),
          .hostname = port.hostname()};
}

RoutingTable::Port PortOf(const v1::PortSpec& port) {
  return {.udp = port.protocol() == v1::PortSpec::PROTOCOL_UDP, .number = PublishedPort(port)};
}

}  // namespace uc
