#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/mesh/peers.h"

namespace uc::mesh {

// The settings with which a machine's mesh starts.
struct Options {
  process::Folders folders;
  std::string private_key;
  // The cluster's whole network, and this machine's part of it.
  Ipv4Prefix network;
  Ipv4Prefix subnet;
  uint16_t port = 0;
  // The MTU of the mesh interface. Zero means 1420.
  int mtu = 0;
  std::vector<Peer> peers;
  // TCP ports to let in through a host firewall such as ufw, as Docker does for the ports that it
  // publishes.
  std::vector<uint16_t> public_ports;
};

}  // namespace uc::mesh
