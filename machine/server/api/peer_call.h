// Private to this folder.
#pragma once

#include "base/cancellation.h"
#include "grpcpp/client_context.h"
#include "machine/cluster/peers/grpc/grpc_peers.h"
#include "machine/server/daemon/member.h"
#include "proto/rpc/rpc.h"

namespace uc {

// One streaming call to another machine's daemon.
struct PeerCall {
  PeerCall(const Member& member, const Cancellation& cancellation)
      : hook(cancellation, [this] { context.TryCancel(); }) {
    context.AddMetadata(kEpochKey, member.membership().cluster().epoch().SerializeAsString());
  }

  // An error is that daemon's own only if it comes with its epoch.
  absl::Status Explain(const grpc::Status& status) const {
    if (status.ok() || context.GetServerTrailingMetadata().count(kEpochKey) > 0)
      return FromGrpc(status);
    if (status.error_code() == grpc::UNIMPLEMENTED)
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
    return absl::UnavailableError("it cannot be reached over the mesh");
  }

  grpc::ClientContext context;
  Cancellation::Hook hook;
};

}  // namespace uc
