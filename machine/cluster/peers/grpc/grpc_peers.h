// The implementation of Peers that calls other daemons with gRPC over the mesh.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/tls/cluster_certificates.h"

namespace uc::peers {

// The metadata key under which a request and its response carry their sender's epoch.
inline constexpr char kEpochKey[] = "uc-epoch-bin";

// Returns the epoch in gRPC's `metadata`, or an empty epoch if there is none.
template <typename Metadata>
v1::Epoch EpochIn(const Metadata& metadata) {
  v1::Epoch epoch;
  const auto found = metadata.find(kEpochKey);
  if (found != metadata.end()) epoch.ParseFromString({found->second.data(), found->second.size()});
  return epoch;
}

// Returns IP:PORT, where IP is the machine's mesh address.
std::string MeshEndpoint(const v1::Machine& machine, uint16_t port);

struct GrpcPeersOptions {
  // The id, the credentials and the epoch of this machine.
  std::string machine_id;
  tls::Credentials credentials;
  v1::Epoch epoch;
  // Called, on any thread, when a machine turns out to be in another epoch.
  std::function<void(const std::string& machine_id, const v1::Epoch&)> on_other_epoch;
};

// Returns Peers that call the addresses in `mirror`, which must outlive the result. Queries,
// commands and images are relayed around a broken link: see relay.h.
std::unique_ptr<Peers> ConnectToPeers(const store::Mirror& mirror, GrpcPeersOptions options);

}  // namespace uc::peers
