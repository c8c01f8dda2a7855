// The implementation of Peers that calls other daemons with gRPC over the mesh.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "machine/cluster/peers/grpc/channels.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc::peers {

struct GrpcPeersOptions {
  // The id of this machine.
  std::string machine_id;
  // Called, on any thread, when a machine turns out to be in another epoch.
  std::function<void(const std::string& machine_id, const v1::Epoch&)> on_other_epoch;
};

// Returns Peers that call over `channels`. The mirror and the channels must outlive the result.
// Queries, commands and images are relayed around a broken link: see relay.h.
std::unique_ptr<Peers> ConnectToPeers(const store::Mirror& mirror, Channels& channels,
                                      GrpcPeersOptions options);

}  // namespace uc::peers
