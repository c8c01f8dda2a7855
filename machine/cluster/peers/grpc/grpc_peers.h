#pragma once

#include <functional>
#include <memory>
#include <string>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/certificates.h"

namespace uc {

// The metadata key under which a call, and its answer, carry their sender's epoch.
inline constexpr char kEpochKey[] = "uc-epoch-bin";

// Empty if gRPC's `metadata` has none.
template <typename Metadata>
v1::Epoch EpochIn(const Metadata& metadata) {
  v1::Epoch epoch;
  const auto found = metadata.find(kEpochKey);
  if (found != metadata.end()) epoch.ParseFromString({found->second.data(), found->second.size()});
  return epoch;
}

// IP:PORT on the machine's mesh address.
std::string MeshEndpoint(const v1::Machine& machine, uint16_t port);

struct GrpcPeersOptions {
  // This machine's.
  std::string machine_id;
  Credentials credentials;
  v1::Epoch epoch;
  // Called, on any thread, when a machine turns out to be in another epoch.
  std::function<void(const std::string& machine_id, const v1::Epoch&)> on_other_epoch;
};

// Peers over the mesh, at the addresses that `mirror` gives. Queries, orders and images go around
// a broken link: see relay.h.
std::unique_ptr<Peers> ConnectToPeers(const Mirror& mirror, GrpcPeersOptions options);

}  // namespace uc
