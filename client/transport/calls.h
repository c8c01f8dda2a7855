// Helpers that make one gRPC call on a client's transport.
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

// The gRPC context of one call. It ends the call at a deadline or on cancellation.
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

// Says whether a call that fails with Unavailable is repeated on the other connections.
enum class Tries : uint8_t { kOnce, kEachConnection };

// Makes a unary call.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(Transport& transport,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request, const Cancellation& cancellation,
                              absl::Duration timeout = kCallTimeout,
                              Tries tries = Tries::kEachConnection) {
  Response response;
  const Transport::Attempt attempt = [&](const Channel& channel) {
    CallContext call(timeout, cancellation);
    Stub stub(channel);
    return FromGrpc((stub.*method)(&call.context, request, &response));
  };
  UC_RETURN_IF_ERROR(tries == Tries::kOnce ? transport.TryOnce(attempt, cancellation)
                                           : transport.TryEach(attempt, cancellation));
  return response;
}

template <typename Stub, typename Request, typename Message>
using StreamMethod = std::unique_ptr<grpc::ClientReader<Message>> (Stub::*)(grpc::ClientContext*,
                                                                            const Request&);

// Makes one streaming call, and passes each message to `on_message` until that returns an error.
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

// Reads until the stream ends, or `on_message` returns false, which counts as success.
template <typename Message, typename OnMessage>
absl::Status ReadStream(grpc::ClientContext& context, grpc::ClientReader<Message>& reader,
                        const OnMessage& on_message) {
  Message message;
  bool wanted = true;
  while (reader.Read(&message)) {
    if (wanted && !on_message(message)) {
      wanted = false;
      context.TryCancel();
    }
  }
  const grpc::Status status = reader.Finish();
  return wanted ? FromGrpc(status) : absl::OkStatus();
}

// Works like ReadCall, but on the client's connections.
template <typename Stub, typename Request, typename Message, typename OnMessage>
absl::Status ReadAll(Transport& transport, StreamMethod<Stub, Request, Message> method,
                     const Request& request, const OnMessage& on_message,
                     const Cancellation& cancellation, Tries tries = Tries::kOnce) {
  const Transport::Attempt attempt = [&](const Channel& channel) {
    return ReadCall(channel, method, request, on_message, cancellation);
  };
  return tries == Tries::kOnce ? transport.TryOnce(attempt, cancellation)
                               : transport.TryEach(attempt, cancellation);
}

// Says what a daemon's error means if it comes after the stream has delivered a message.
enum class LateErrors : uint8_t {
  kFinal,
  // The request was valid once, so the fault lies with the machine, which may have been removed.
  kOutage,
};

// Works like ReadAll, for a stream that can resume after a break. `on_message` must advance the
// cursor in `request`. If `request.follow()` is set and a message has arrived, the function waits
// out every outage, and reports each one to `on_outage` once. An error from either callback is
// returned unchanged.
template <typename Stub, typename Request, typename Message, typename OnMessage, typename OnOutage>
absl::Status ReadResuming(Transport& transport, StreamMethod<Stub, Request, Message> method,
                          const Request& request, const OnMessage& on_message,
                          const OnOutage& on_outage, LateErrors late_errors,
                          const Cancellation& cancellation) {
  absl::Status refusal;
  bool served = false;
  // The delay is zero while the stream delivers messages.
  absl::Duration delay;
  const auto take = [&](const Message& message) {
    served = true;
    delay = absl::ZeroDuration();
    return refusal = on_message(message);
  };
  const Transport::Attempt attempt = [&](const Channel& channel) {
    absl::Status status = ReadCall(channel, method, request, take, cancellation);
    if (!refusal.ok()) return absl::OkStatus();
    if (absl::IsCancelled(status)) return absl::UnavailableError("the daemon is restarting");
    const bool is_outage = served && !status.ok() && late_errors == LateErrors::kOutage;
    return is_outage ? absl::UnavailableError(status.message()) : status;
  };
  while (true) {
    absl::Status status = transport.TryEach(attempt, cancellation);
    UC_RETURN_IF_ERROR(refusal);
    if (!request.follow() || !served || !absl::IsUnavailable(status)) return status;
    if (delay == absl::ZeroDuration()) UC_RETURN_IF_ERROR(on_outage(status));
    delay = std::clamp(delay * 2, absl::Milliseconds(250), absl::Seconds(5));
    if (!cancellation.Sleep(delay)) return absl::CancelledError("interrupted");
  }
}

}  // namespace uc
