// Finds what a short name means to a container whose own project does not have that name.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// The services that have one name, by project.
using NameHolders = std::map<std::string, std::vector<routes::NamedService>>;

// Returns the services that have `name` on one of `networks`. If there are none, `name` may still
// be what Docker Compose would call the first container of such a service.
NameHolders FindOnNetworks(const routes::RoutingTable& routes, routes::Networks networks,
                           const std::string& name);

}  // namespace uc::dns
