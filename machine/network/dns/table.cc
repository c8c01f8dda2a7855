#include "machine/network/dns/table.h"

#include <utility>
#include <vector>

#include "uc/v1/dns_table.pb.h"

namespace uc::dns {
namespace {

using routes::RoutingTable;
using Update = v1::DnsTableUpdate;
using EncodedBackends = google::protobuf::RepeatedPtrField<Update::Backend>;
using ProjectNames = SharedMap<std::string, std::vector<RoutingTable::Member>>;

void EncodeBackends(const std::vector<routes::Backend>& backends, EncodedBackends& encoded) {
  for (const routes::Backend& backend : backends) {
    Update::Backend& added = *encoded.Add();
    added.set_address(backend.address.bits);
    added.set_port(backend.port);
  }
}

std::vector<routes::Backend> DecodeBackends(const EncodedBackends& encoded) {
  std::vector<routes::Backend> backends;
  for (const Update::Backend& backend : encoded) {
    backends.push_back({{backend.address()}, static_cast<uint16_t>(backend.port())});
  }
  return backends;
}

void EncodeProject(const ProjectNames& before, const ProjectNames& after,
                   Update::Project& project) {
  after.VisitChangesSince(before, [&](const std::string& name, const auto*, const auto* members) {
    Update::Name& changed = *project.add_names();
    changed.set_name(name);
    changed.set_removed(members == nullptr);
    if (members == nullptr) return;
    for (const RoutingTable::Member& member : *members) {
      Update::Member& added = *changed.add_members();
      added.set_address(member.address.bits);
      added.set_machine_id(member.machine_id);
      added.set_machine_name(member.machine_name);
    }
  });
}

void DecodeProject(const Update::Project& project, ProjectNames& names) {
  for (const Update::Name& changed : project.names()) {
    names.erase(changed.name());
    if (changed.removed()) continue;
    std::vector<RoutingTable::Member>& members = names[changed.name()];
    for (const Update::Member& member : changed.members()) {
      members.push_back({{member.address()}, member.machine_id(), member.machine_name()});
    }
  }
}

void EncodeNames(const RoutingTable& before, const RoutingTable& after, Update& update) {
  after.names.VisitChangesSince(before.names, [&](const std::string& project,
                                                  const ProjectNames* was, const ProjectNames* is) {
    Update::Project& changed = *update.add_names();
    changed.set_project(project);
    changed.set_removed(is == nullptr);
    if (is != nullptr) EncodeProject(was == nullptr ? ProjectNames() : *was, *is, changed);
  });
}

void DecodeNames(const Update& update, RoutingTable& routes) {
  for (const Update::Project& changed : update.names()) {
    if (changed.removed()) {
      routes.names.erase(changed.project());
    } else {
      DecodeProject(changed, routes.names[changed.project()]);
    }
  }
}

void EncodeService(const routes::NamedService& service, Update::NamedServices::Service& encoded) {
  for (const Ipv4Address address : service.addresses) encoded.add_addresses(address.bits);
  encoded.set_serving(service.serving);
  encoded.set_shared(service.shared);
  encoded.mutable_networks()->Add(service.networks.begin(), service.networks.end());
  for (const routes::NamedService::Replica& replica : service.replicas) {
    Update::NamedServices::Replica& added = *encoded.add_replicas();
    added.set_release(replica.release);
    added.set_address(replica.address.bits);
  }
}

routes::NamedService DecodeService(const Update::NamedServices::Service& encoded) {
  routes::NamedService service = {.serving = encoded.serving(), .shared = encoded.shared()};
  for (const uint32_t bits : encoded.addresses()) service.addresses.push_back({bits});
  service.networks.insert(encoded.networks().begin(), encoded.networks().end());
  for (const Update::NamedServices::Replica& replica : encoded.replicas())
    service.replicas.push_back({replica.release(), {replica.address()}});
  return service;
}

void EncodeNamedServices(const RoutingTable& before, const RoutingTable& after, Update& update) {
  after.named_services.VisitChangesSince(
      before.named_services, [&](const auto& key, const auto*, const auto* services) {
        Update::NamedServices& changed = *update.add_named_services();
        changed.set_project(key.project);
        changed.set_name(key.name);
        if (services == nullptr) return;
        for (const auto& service : *services) EncodeService(service, *changed.add_services());
      });
}

void DecodeNamedServices(const Update& update, RoutingTable& routes) {
  for (const Update::NamedServices& changed : update.named_services()) {
    const routes::NameKey key = {changed.project(), changed.name()};
    routes.named_services.erase(key);
    for (const Update::NamedServices::Service& service : changed.services())
      routes.named_services[key].push_back(DecodeService(service));
  }
}

void EncodeNetworks(const RoutingTable& before, const RoutingTable& after, Update& update) {
  after.networks.VisitChangesSince(
      before.networks, [&](Ipv4Address address, const auto*, const routes::Networks* is) {
        Update::Networks& changed = *update.add_networks();
        changed.set_address(address.bits);
        changed.set_removed(is == nullptr);
        if (is != nullptr) changed.mutable_networks()->Add(is->begin(), is->end());
      });
}

void DecodeNetworks(const Update& update, RoutingTable& routes) {
  for (const Update::Networks& changed : update.networks()) {
    if (changed.removed()) {
      routes.networks.erase({changed.address()});
    } else {
      routes.networks[{changed.address()}] =
          routes::Networks(changed.networks().begin(), changed.networks().end());
    }
  }
}

void EncodeLocalContainers(const RoutingTable& before, const RoutingTable& after, Update& update) {
  if (before.local_projects == after.local_projects &&
      before.own_name_servers == after.own_name_servers && before.internal == after.internal &&
      before.external_links == after.external_links) {
    return;
  }
  Update::LocalContainers& local = *update.mutable_local_containers();
  for (const auto& [address, project] : after.local_projects) {
    (*local.mutable_local_projects())[address.bits] = project;
  }
  for (const Ipv4Address address : after.own_name_servers) local.add_own_name_servers(address.bits);
  for (const Ipv4Address address : after.internal) local.add_internal(address.bits);
  for (const auto& [address, links] : after.external_links)
    (*local.mutable_external_links())[address.bits].mutable_targets()->insert(links.begin(),
                                                                              links.end());
}

void DecodeLocalContainers(const Update& update, RoutingTable& routes) {
  if (!update.has_local_containers()) return;
  const Update::LocalContainers& local = update.local_containers();
  routes.local_projects.clear();
  for (const auto& entry : local.local_projects())
    routes.local_projects[{entry.first}] = entry.second;
  routes.own_name_servers.clear();
  for (const uint32_t bits : local.own_name_servers())
    routes.own_name_servers.insert(Ipv4Address{bits});
  routes.internal.clear();
  for (const uint32_t bits : local.internal()) routes.internal.insert(Ipv4Address{bits});
  routes.external_links.clear();
  for (const auto& [bits, links] : local.external_links())
    routes.external_links[{bits}].insert(links.targets().begin(), links.targets().end());
}

void EncodeSnippetBackends(const RoutingTable& before, const RoutingTable& after, Update& update) {
  if (before.snippet_backends == after.snippet_backends) return;
  Update::SnippetBackends& encoded = *update.mutable_snippet_backends();
  for (const auto& [key, backends] : after.snippet_backends) {
    Update::SnippetBackends::Service& service = *encoded.add_services();
    service.set_project(key.first);
    service.set_name(key.second);
    EncodeBackends(backends, *service.mutable_backends());
  }
}

void DecodeSnippetBackends(const Update& update, RoutingTable& routes) {
  if (!update.has_snippet_backends()) return;
  routes.snippet_backends.clear();
  for (const Update::SnippetBackends::Service& service : update.snippet_backends().services()) {
    routes.snippet_backends[{service.project(), service.name()}] =
        DecodeBackends(service.backends());
  }
}

void EncodeReleasedCaddy(const ReleasedCaddy& before, const ReleasedCaddy& after, Update& update) {
  if (before == after) return;
  Update::ReleasedCaddy& encoded = *update.mutable_released_caddy();
  encoded.set_running(after.running);
  encoded.set_paused_until_unix_micros(absl::ToUnixMicros(after.paused_until));
  for (const auto& [site, backends] : after.sites) {
    Update::ReleasedCaddy::Site& added = *encoded.add_sites();
    added.set_https(site.https);
    added.set_port(site.port);
    added.set_hostname(site.hostname);
    EncodeBackends(backends, *added.mutable_backends());
  }
}

void DecodeReleasedCaddy(const Update& update, ReleasedCaddy& caddy) {
  if (!update.has_released_caddy()) return;
  const Update::ReleasedCaddy& encoded = update.released_caddy();
  caddy = {.running = encoded.running(),
           .paused_until = absl::FromUnixMicros(encoded.paused_until_unix_micros())};
  for (const Update::ReleasedCaddy::Site& site : encoded.sites()) {
    caddy.sites[{site.https(), static_cast<uint16_t>(site.port()), site.hostname()}] =
        DecodeBackends(site.backends());
  }
}

}  // namespace

std::string EncodeUpdate(const Table& before, const Table& after) {
  Update update;
  EncodeNames(*before.routes, *after.routes, update);
  EncodeNamedServices(*before.routes, *after.routes, update);
  EncodeNetworks(*before.routes, *after.routes, update);
  EncodeLocalContainers(*before.routes, *after.routes, update);
  EncodeSnippetBackends(*before.routes, *after.routes, update);
  EncodeReleasedCaddy(before.released_caddy, after.released_caddy, update);
  return update.SerializeAsString();
}

absl::Status ApplyUpdate(absl::string_view update, Table& table) {
  Update parsed;
  if (!parsed.ParseFromArray(update.data(), static_cast<int>(update.size()))) {
    return absl::DataLossError("an update of the DNS table is damaged");
  }
  auto routes = std::make_shared<RoutingTable>(*table.routes);
  DecodeNames(parsed, *routes);
  DecodeNamedServices(parsed, *routes);
  DecodeNetworks(parsed, *routes);
  DecodeLocalContainers(parsed, *routes);
  DecodeSnippetBackends(parsed, *routes);
  DecodeReleasedCaddy(parsed, table.released_caddy);
  table.routes = std::move(routes);
  return absl::OkStatus();
}

}  // namespace uc::dns
