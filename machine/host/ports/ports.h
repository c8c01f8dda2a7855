// The interfaces, ports and addresses that uc takes on a machine.
#pragma once

#include <cstdint>

#include "base/ipv4.h"

namespace uc {

inline constexpr char kMeshInterface[] = "uc-mesh";
// The bridge of the Docker network that replicas join.
inline constexpr char kBridgeInterface[] = "uc-bridge";

// These listen on a machine's mesh address, and only machines reach them.
inline constexpr uint16_t kPeerPort = 51000;
inline constexpr uint16_t kStoreClientPort = 51001;
inline constexpr uint16_t kStorePeerPort = 51002;

// On the mesh address. Machines and the cluster's containers reach it.
inline constexpr uint16_t kMetricsPort = 7752;

inline constexpr uint16_t kDnsPort = 53;
// Where the ingress asks for replicas, by UDP on the mesh address. Only local root reaches it.
inline constexpr uint16_t kIngressDnsPort = 1019;

// A machine's mesh address. It is also its containers' gateway and DNS server.
inline Ipv4Address MachineAddress(const Ipv4Prefix& subnet) { return subnet.At(1); }

}  // namespace uc
