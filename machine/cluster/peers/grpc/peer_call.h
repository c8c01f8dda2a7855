#pragma once

#include <optional>

#include "absl/time/clock.h"
#include "base/cancellation.h"
#include "grpcpp/client_context.h"
#include "machine/cluster/peers/grpc/channels.h"
#include "proto/rpc/rpc.h"

namespace uc::peers {

// The client context of one call to another machine's daemon. The call carries this machine's
// epoch, and is cancelled together with `cancellation`.
struct PeerCall {
  PeerCall(const Channels& channels, const Cancellation& cancellation,
           absl::Duration timeout = absl::InfiniteDuration()) {
    context.AddMetadata(kEpochKey, channels.epoch().SerializeAsString());
    context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    hook.emplace(cancellation, [this] { context.TryCancel(); });
  }

  // Returns whether the call's final status comes from the other daemon, and not from gRPC. An
  // error from a daemon comes with its epoch.
  bool IsAnswer(const grpc::Status& status) const {
    return status.ok() || context.GetServerTrailingMetadata().count(kEpochKey) > 0;
  }

  // Converts the call's final status. gRPC's own messages name addresses and subchannels, which a
  // user does not need, so they are replaced.
  absl::Status ToStatus(const grpc::Status& status) const {
    return IsAnswer(status) ? FromGrpc(status)
                            : absl::UnavailableError("it cannot be reached over the mesh");
  }

  grpc::ClientContext context;
  // An asynchronous call resets the hook when it ends, after which `cancellation` may go.
  std::optional<Cancellation::Hook> hook;
};

}  // namespace uc::peers
