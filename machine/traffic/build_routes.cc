#include "machine/traffic/build_routes.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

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

RoutingTable::Site SiteOf(const v1::PortSpec& port) {
  return {.https = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS,
          .port = PublishedPort(port),
          .hostname = port.hostname()};
}

// Adds the names and sites of a spec or a replica, and `member` to each if there is one.
template <typename Service>
void Add(const std::string& project, const std::string& name, const Service& service,
         const RoutingTable::Member* member, RoutingTable& table) {
  std::set<std::string> names = {absl::AsciiStrToLower(name)};
  for (const std::string& alias : service.aliases()) names.insert(absl::AsciiStrToLower(alias));
  for (const std::string& one : names) {
    std::vector<RoutingTable::Member>& members = table.names[project][one];
    if (member != nullptr) members.push_back(*member);
  }
  for (const v1::PortSpec& port : service.ports()) {
    if (!IsHttp(port)) continue;
    std::vector<Backend>& backends = table.sites[SiteOf(port)];
    if (member != nullptr)
      backends.push_back({member->address, static_cast<uint16_t>(port.container_port())});
  }
}

}  // namespace

RoutingTable BuildRoutes(const ClusterView& view, const Sightings& sightings,
                         const std::string& machine_id) {
  RoutingTable table;
  for (const auto& [project, head] : view.projects.rows) {
    for (const auto& [service, revision] : head.value.services()) {
      Add(project, service, view.specs.Get(keys::SpecId(project, revision, service)), nullptr,
          table);
    }
  }
  for (const auto& [name, row] : view.replicas.rows) {
    const v1::Replica& replica = row.value;
    const v1::Machine& machine = view.machines.Get(replica.machine_id());
    const v1::ReplicaStatus& status = StatusOf(replica, view, sightings);
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(status.address());
    if (address.ok() && replica.machine_id() == machine_id)
      table.local_projects[*address] = replica.project();
    if (replica.phase() == v1::Replica::PHASE_RETIRED) continue;
    const bool serves = address.ok() && replica.phase() == v1::Replica::PHASE_ROUTED &&
                        status.state() == v1::ReplicaStatus::STATE_RUNNING &&
                        machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
                        !sightings.dead.contains(machine.id());
    const RoutingTable::Member member = {address.value_or(Ipv4Address()), machine.id(),
                                         machine.name()};
    Add(replica.project(), replica.service(), replica, serves ? &member : nullptr, table);
  }
  return table;
}

}  // namespace uc
