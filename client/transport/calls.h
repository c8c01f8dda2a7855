// How the client makes its calls. Private to this folder.
#pragma once

#include <algorithm>
#include <memory>

#include "absl/time/clock.h"
#include "base/status.h"
#include "client/transport/transport.h"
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

template <typename Stub, typename Request, typename Message>
using StreamMethod = std::unique_ptr<grpc::ClientReader<Message>> (Stub::*)(grpc::ClientContext*,
                                                                            const Request&);

// Gives `on_message` each message of one call, until that returns an error.
template <typename Stub, typename Request, typename Message, typename OnMessage>
absl::Status ReadCall(const Channel& channel, StreamMethod<Stub, Request, Message> method,
                      const Request& request, const OnMessage& on_message,
                      const Cancellation& cancellation) {
  CallContext call(absl::InfiniteDuration(), cancellation);
  Stub stub(channel);
  const auto reader = (stub.*method)(&call.context, request);
  absl::Status status;
  for (Message message; status.ok() && reader->Read(&message);) status = on_message(message);
  if (!status.ok()) call.context.TryCancel();
  status.Update(FromGrpc(reader->Finish()));
  return status;
}

// As ReadCall, on the client's connections.
template <typename Stub, typename Request, typename Message, typename OnMessage>
absl::Status ReadAll(Links& links, StreamMethod<Stub, Request, Message> method,
                     const Request& request, const OnMessage& on_message,
                     const Cancellation& cancellation, Tries tries = Tries::kOnce) {
  const Links::Attempt attempt = [&](const Channel& channel) {
    return ReadCall(channel, method, request, on_message, cancellation);
  };
  return tries == Tries::kOnce ? links.TryOnce(attempt, cancellation)
                               : links.TryEach(attempt, cancellation);
}

// What a daemon's error means once a stream has been served.
enum class LateErrors : uint8_t {
  kFinal,
  // The request has been good once, so the fault is that machine's: it has been removed, say.
  kOutage,
};

// As ReadAll, for a stream that can go on after a break: `on_message` moves the cursor in `request`
// on. With `request.follow()`, once it has been served it waits out every outage, and
// tells `on_outage` of each once. An error from either function is returned as it is.
template <typename Stub, typename Request, typename Message, typename OnMessage, typename OnOutage>
absl::Status ReadResuming(Links& links, StreamMethod<Stub, Request, Message> method,
                          const Request& request, const OnMessage& on_message,
                          const OnOutage& on_outage, LateErrors late_errors,
                          const Cancellation& cancellation) {
  absl::Status refusal;
  bool served = false;
  // Zero while it is being served.
  absl::Duration delay;
  const auto take = [&](const Message& message) {
    served = true;
    delay = absl::ZeroDuration();
    return refusal = on_message(message);
  };
  const Links::Attempt attempt = [&](const Channel& channel) {
    absl::Status status = ReadCall(channel, method, request, take, cancellation);
    if (!refusal.ok()) return absl::OkStatus();
    if (absl::IsCancelled(status)) return absl::UnavailableError("the daemon is restarting");
    const bool is_outage = served && !status.ok() && late_errors == LateErrors::kOutage;
    return is_outage ? absl::UnavailableError(status.message()) : status;
  };
  while (true) {
    absl::Status status = links.TryEach(attempt, cancellation);
    UC_RETURN_IF_ERROR(refusal);
    if (!request.follow() || !served || !absl::IsUnavailable(status)) return status;
    if (delay == absl::ZeroDuration()) UC_RETURN_IF_ERROR(on_outage(status));
    delay = std::clamp(delay * 2, absl::Milliseconds(250), absl::Seconds(5));
    if (!cancellation.Sleep(delay)) return absl::CancelledError("interrupted");
  }
}

}  // namespace uc
