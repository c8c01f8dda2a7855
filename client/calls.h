// How the client makes one call. Private to this folder.
#pragma once

#include <memory>

#include "absl/time/clock.h"
#include "base/status.h"
#include "client/links.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "proto/rpc/rpc.h"

namespace uc {

using Channel = std::shared_ptr<grpc::Channel>;

inline constexpr absl::Duration kCallTimeout = absl::Seconds(30);

// A context for one call, which ends at a deadline or on cancellation.
struct CallContext {
  CallContext(absl::Duration timeout, const Cancellation& cancellation)
      : hook(cancellation, [this] { context.TryCancel(); }) {
    if (timeout != absl::InfiniteDuration()) {
      context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    }
  }

  grpc::ClientContext context;
  Cancellation::Hook hook;
};

enum class Tries : uint8_t { kOnce, kEachConnection };

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(
    Links& links, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, const Cancellation& cancellation, absl::Duration timeout = kCallTimeout,
    Tries tries = Tries::kEachConnection) {
  Response response;
  const Links::Attempt attempt = [&](const Channel& channel) {
    CallContext call(timeout, cancellation);
    Stub stub(channel);
    return FromGrpc((stub.*method)(&call.context, request, &response));
  };
  UC_RETURN_IF_ERROR(tries == Tries::kOnce ? links.TryOnce(attempt, cancellation)
                                           : links.TryEach(attempt, cancellation));
  return response;
}

}  // namespace uc
