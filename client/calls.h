// How the client makes one call. Private to this folder.
#pragma once

#include <memory>

#include "absl/time/clock.h"
#include "base/status.h"
#include "client/links.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/sync_stream.h"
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

// Gives `on_message` each message of a stream, until that returns an error.
template <typename Stub, typename Request, typename Message, typename OnMessage>
absl::Status ReadAll(Links& links,
                     std::unique_ptr<grpc::ClientReader<Message>> (Stub::*method)(
                         grpc::ClientContext*, const Request&),
                     const Request& request, const OnMessage& on_message,
                     const Cancellation& cancellation, Tries tries = Tries::kOnce) {
  const Links::Attempt attempt = [&](const Channel& channel) {
    CallContext call(absl::InfiniteDuration(), cancellation);
    Stub stub(channel);
    const auto reader = (stub.*method)(&call.context, request);
    absl::Status status;
    for (Message message; status.ok() && reader->Read(&message);) status = on_message(message);
    if (!status.ok()) call.context.TryCancel();
    status.Update(FromGrpc(reader->Finish()));
    return status;
  };
  return tries == Tries::kOnce ? links.TryOnce(attempt, cancellation)
                               : links.TryEach(attempt, cancellation);
}

}  // namespace uc
