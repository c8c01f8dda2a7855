#include "machine/ingress/router/address_routes.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

// With no ready replica, calls go to the starting ones, because the members of a cluster become
// ready only by calling each other. While uc brings a replica back, calls first wait for it.
routes::Balancer BalancerOf(const AddressedService& service) {
  using Replica = AddressedService::Replica;
  routes::Balancer balancer = {AddressesWhere(service, &Replica::serving)};
  if (balancer.replicas.empty()) {
    balancer.replicas =
        AddressesWhere(service, service.hold && HasBeenReady(service) ? &Replica::awaits_calls
                                                                      : &Replica::starting);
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

// Returns the committed spec or, for a new service, the pending one. It may be null.
const v1::ServiceSpec* StandingSpec(const AddressedService& service,
                                    const store::ClusterView& view) {
  return service.revision == 0 ? service.pending : &SpecAt(service, service.revision, view);
}

routes::Networks NetworksOfService(const AddressedService& service,
                                   const store::ClusterView& view) {
  const std::string& project = service.id.first;
  routes::Networks networks;
  if (const v1::ServiceSpec* standing = StandingSpec(service, view)) {
    if (UsesHostNetwork(standing->container())) return {};
    networks = NetworkNames(project, standing->networks());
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

// Returns the networks that list each alias, by the alias in lower case.
std::map<std::string, routes::Networks> NetworksByAlias(const AddressedService& service,
                                                        const store::ClusterView& view) {
  std::map<std::string, routes::Networks> networks;
  const auto add = [&](const auto& holder) {
    for (const auto& [network, attachment] : holder.attachments()) {
      for (const std::string& alias : attachment.aliases())
        networks[absl::AsciiStrToLower(alias)].insert(network);
    }
  };
  if (const v1::ServiceSpec* standing = StandingSpec(service, view)) add(*standing);
  for (const AddressedService::Replica& replica : service.replicas) add(*replica.record);
  return networks;
}

std::vector<FixedAddress> FixedAddressesOf(const AddressedService& service, Ipv4Address own,
                                           const store::ClusterView& view) {
  std::map<std::pair<std::string, Ipv4Address>, FixedAddress> claims;
  const auto add = [&](const auto& holder, bool served, bool pending) {
    for (const auto& [network, attachment] : holder.attachments()) {
      if (attachment.ipv4_address().empty()) continue;
      const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(attachment.ipv4_address());
      if (!address.ok()) continue;
      FixedAddress& claim = claims[{network, *address}];
      claim = {*address,
               network,
               service.id.first,
               own,
               claim.served || served,
               claim.pending || pending};
    }
  };
  add(SpecAt(service, service.revision, view), /*served=*/false, /*pending=*/false);
  if (service.pending != nullptr) add(*service.pending, /*served=*/false, /*pending=*/true);
  for (const AddressedService::Replica& replica : service.replicas)
    add(*replica.record, replica.serving, /*pending=*/false);
  std::vector<FixedAddress> list;
  list.reserve(claims.size());
  for (auto& [key, claim] : claims) list.push_back(std::move(claim));
  return list;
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
  const std::map<std::string, routes::Networks> listed = NetworksByAlias(service, view);
  for (const auto& [one, members] : routes.names) {
    routes::NamedService& entry = routes.named_services[{project, one}].emplace_back(named);
    const bool is_alias = !absl::EqualsIgnoreCase(one, name);
    entry.shared = !is_alias || listed.contains(one);
    if (is_alias && entry.shared) entry.networks = listed.at(one);
  }
  routes.fixed_addresses = FixedAddressesOf(service, *address, view);
}

}  // namespace uc::router
