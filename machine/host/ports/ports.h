// The interfaces, ports and addresses that uc takes on a machine.
#pragma once

#include <cstdint>

#include "base/ipv4.h"

namespace uc::ports {

inline constexpr char kMeshInterface[] = "uc-mesh";
// The bridge of the Docker network that replicas join.
inline constexpr char kBridgeInterface[] = "uc-bridge";

// The daemon and etcd listen on these ports on the mesh address. Only machines can reach them.
inline constexpr uint16_t kPeerPort = 51000;
inline constexpr uint16_t kStoreClientPort = 51001;
inline constexpr uint16_t kStorePeerPort = 51002;

// Metrics are served on this port on the mesh address, to machines and the cluster's containers.
inline constexpr uint16_t kMetricsPort = 7752;

inline constexpr uint16_t kDnsPort = 53;
// The ingress looks up replicas on this UDP port on the mesh address. Only root on the same machine
// can reach it.
inline constexpr uint16_t kIngressDnsPort = 1019;

// The relay takes what comes to published ports over IPv6 on this TCP and UDP port, and passes it
// on from this loopback address, 127.85.67.1. The port is below the range that clients draw from.
inline constexpr uint16_t kRelayPort = 1018;
inline constexpr Ipv4Address kRelaySource = {0x7f554301};

// Returns the mesh address of the machine that has `subnet`. The machine's containers use the same
// address as their gateway and DNS server.
inline Ipv4Address MachineAddress(const Ipv4Prefix& subnet) { return subnet.At(1); }

}  // namespace uc::ports
