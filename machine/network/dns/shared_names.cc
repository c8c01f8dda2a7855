#include "machine/network/dns/shared_names.h"

#include "machine/network/routes/generated_names.h"
#include "proto/joined_defaults.h"

namespace uc::dns {
namespace {

void AddHolders(const std::string& project, const std::vector<routes::NamedService>& services,
                const routes::Networks& networks, NameHolders& holders) {
  for (const routes::NamedService& service : services) {
    if (service.shared && !service.networks.empty() && routes::CanReach(networks, service.networks))
      holders[project].push_back(service);
  }
}

}  // namespace

NameHolders FindOnNetworks(const routes::RoutingTable& routes, routes::Networks networks,
                           const std::string& name) {
  NameHolders holders;
  networks.erase(kJoinedDefaultsNetwork);
  // A container on the host's network reaches every project, and is on no network.
  if (networks.empty()) return holders;
  for (auto entry = routes.named_services.LowerBound({"", name});
       entry != routes.named_services.end() && entry->first.name == name; ++entry) {
    AddHolders(entry->first.project, entry->second, networks, holders);
  }
  if (!holders.empty()) return holders;
  for (const auto& [project, service] : routes::OwnersOfGeneratedName(name)) {
    if (const auto* services = routes.named_services.Find({project, service}))
      AddHolders(project, *services, networks, holders);
  }
  return holders;
}

}  // namespace uc::dns
