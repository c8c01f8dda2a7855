#include "machine/ingress/router/address_routes.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "google/protobuf/util/message_differencer.h"
#include "resolver/network_names.h"
#include "resolver/traits.h"

namespace uc::router {
namespace {

const v1::ServiceSpec& SpecAt(const AddressedService& service, uint64_t revision,
                              const store::ClusterView& view) {
  return view.specs.Get(store::keys::SpecId(service.id.first, revision, service.id.second));
}

std::vector<Ipv4Address> AddressesWhere(const AddressedService& service,
                                        bool AddressedService::Replica::*condition) {
  std::set<Ipv4Address> addresses;
  for (const AddressedService::Replica& replica : service.replicas) {
    if (replica.*condition) addresses.insert(replica.address);
  }
  return {addresses.begin(), addresses.end()};
}

// A rollout commits a service, and routes a replica, only once the replica has been ready, unless
// the user has told it not to wait.
bool HasBeenReady(const AddressedService& service) {
  return service.revision != 0 ||
         std::ranges::any_of(service.replicas, [](const AddressedService::Replica& replica) {
           return replica.record->phase() != v1::Replica::PHASE_STARTING &&
                  !replica.record->keep_trying();
         });
}

routes::Balancer BalancerOf(const AddressedService& service) {
  routes::Balancer balancer = {AddressesWhere(service, &AddressedService::Replica::serving)};
  if (balancer.replicas.empty() && !HasBeenReady(service)) {
    balancer.replicas = AddressesWhere(service, &AddressedService::Replica::running);
    balancer.starting = !balancer.replicas.empty();
  }
  balancer.hold = balancer.replicas.empty() && service.hold;
  return balancer;
}

// While the mode changes, either spec may ask for the replicas' addresses, which suit every caller.
bool GivesReplicas(const AddressedService& service, const store::ClusterView& view) {
  std::set<uint64_t> revisions = {service.revision};
  for (const AddressedService::Replica& replica : service.replicas)
    revisions.insert(replica.record->snippet_revision());
  return std::ranges::any_of(revisions, [&](uint64_t revision) {
    return SpecAt(service, revision, view).endpoint_mode() == v1::ServiceSpec::ENDPOINT_MODE_DNSRR;
  });
}

routes::Networks NetworksOfService(const AddressedService& service,
                                   const store::ClusterView& view) {
  const std::string& project = service.id.first;
  routes::Networks networks;
  if (service.revision != 0) {
    const v1::ServiceSpec& committed = SpecAt(service, service.revision, view);
    if (UsesHostNetwork(committed.container())) return {};
    networks = NetworkNames(project, committed.networks());
  }
  for (const AddressedService::Replica& replica : service.replicas) {
    if (UsesHostNetwork(SpecAt(service, replica.record->revision(), view).container())) return {};
    networks.merge(NetworkNames(project, replica.record->networks()));
  }
  // An empty set would show the name to everyone.
  return networks.empty() ? routes::Networks{DefaultNetwork(project)} : networks;
}

// Scaling up gives the added replicas a new revision, so revisions with equal containers count as
// one release.
std::vector<routes::NamedService::Replica> ReplicasByRelease(const AddressedService& service,
                                                             const store::ClusterView& view) {
  std::map<uint64_t, uint64_t> releases;
  for (const AddressedService::Replica& replica : service.replicas)
    releases[replica.record->revision()];
  for (auto& entry : releases) {
    const v1::ContainerSpec& container = SpecAt(service, entry.first, view).container();
    entry.second = std::ranges::find_if(releases, [&](const auto& other) {
                     return other.first == entry.first ||
                            google::protobuf::util::MessageDifferencer::Equals(
                                container, SpecAt(service, other.first, view).container());
                   })->first;
  }
  std::set<routes::NamedService::Replica> replicas;
  for (const AddressedService::Replica& replica : service.replicas)
    replicas.insert({releases.at(replica.record->revision()), replica.address});
  return {replicas.begin(), replicas.end()};
}

}  // namespace

void AddAddressRoutes(const AddressedService& service, const store::ClusterView& view,
                      ServiceRoutes& routes) {
  const auto& [project, name] = service.id;
  const absl::StatusOr<Ipv4Address> address =
      Ipv4Address::Parse(view.service_addresses.Get(absl::StrCat(project, "/", name)).address());
  if (!address.ok()) return;
  const routes::Balancer& balancer = routes.balancers[*address] = BalancerOf(service);
  routes::NamedService named = {.addresses = {*address},
                                .serving = !balancer.replicas.empty() && !balancer.starting,
                                .networks = NetworksOfService(service, view)};
  if (GivesReplicas(service, view))
    named.addresses = AddressesWhere(service, &AddressedService::Replica::serving);
  if (std::ranges::any_of(service.replicas, &AddressedService::Replica::local))
    named.replicas = ReplicasByRelease(service, view);
  for (const auto& [one, members] : routes.names) routes.named_services[{project, one}] = {named};
}

}  // namespace uc::router
