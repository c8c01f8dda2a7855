#include "machine/ingress/router/fixed_addresses.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace uc::router {
namespace {

// Returns the claim that holds for a container of `project`, or null if none does.
const FixedAddress* ChooseClaim(const std::vector<const FixedAddress*>& rivals,
                                const std::string& project) {
  const FixedAddress* best = *std::ranges::max_element(rivals, {}, [&](const FixedAddress* claim) {
    return std::tuple(claim->project == project, claim->served, claim->pending);
  });
  const bool contested = std::ranges::any_of(
      rivals, [&](const FixedAddress* claim) { return claim->project != best->project; });
  return contested && best->project != project ? nullptr : best;
}

}  // namespace

void AddFixedAddresses(const std::vector<FixedAddress>& claims, routes::RoutingTable& table) {
  for (const auto& [caller, project] : table.local_projects) {
    const routes::Networks* networks = table.networks.Find(caller);
    if (networks == nullptr) continue;
    std::map<Ipv4Address, std::vector<const FixedAddress*>> by_address;
    for (const FixedAddress& claim : claims) {
      if (networks->contains(claim.network)) by_address[claim.address].push_back(&claim);
    }
    for (const auto& [address, rivals] : by_address) {
      if (const FixedAddress* claim = ChooseClaim(rivals, project))
        table.balancers[claim->service].fixed_addresses[address].insert(caller);
    }
  }
}

}  // namespace uc::router
