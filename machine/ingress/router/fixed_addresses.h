// Decides where each `ipv4_address` leads for each of this machine's containers.
#pragma once

#include <string>
#include <vector>

#include "machine/network/routes/routing_table.h"

namespace uc::router {

// A service's claim to an address on one network.
struct FixedAddress {
  Ipv4Address address;
  std::string network;
  std::string project;
  // The service's own address.
  Ipv4Address service;
  // Whether a replica that serves has the address.
  bool served = false;
  // Whether the spec that is being rolled out has the address.
  bool pending = false;
};

// Fills in `fixed_addresses` of the table's balancers. An address holds for the containers on its
// network. A container's own project wins, and an address that several other projects have leads to
// none of them. While an address moves to another service, the new one wins as soon as it serves.
void AddFixedAddresses(const std::vector<FixedAddress>& claims, routes::RoutingTable& table);

}  // namespace uc::router
