// A helper for streaming calls to other daemons. The header is private to this folder.
#pragma once

#include "base/cancellation.h"
#include "grpcpp/client_context.h"
#include "machine/cluster/peers/grpc/grpc_peers.h"
#include "machine/server/daemon/member.h"
#include "proto/rpc/rpc.h"

namespace uc::api {

// The client context of one streaming call to another machine's daemon. The call carries this
// machine's epoch, and is cancelled together with `cancellation`.
struct PeerCall {
  PeerCall(const daemon::Member& member, const Cancellation& cancellation)
      : hook(cancellation, [this] { context.TryCancel(); }) {
    context.AddMetadata(peers::kEpochKey,
                        member.membership().cluster().epoch().SerializeAsString());
  }

  // Converts the call's final status. An error comes from the other daemon only if its epoch comes
  // with it; any other error is gRPC's, and is reworded.
  absl::Status ToStatus(const grpc::Status& status) const {
    if (status.ok() || context.GetServerTrailingMetadata().count(peers::kEpochKey) > 0)
      return FromGrpc(status);
    if (status.error_code() == grpc::UNIMPLEMENTED)
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
    return absl::UnavailableError("it cannot be reached over the mesh");
  }

  grpc::ClientContext context;
  Cancellation::Hook hook;
};

}  // namespace uc::api
