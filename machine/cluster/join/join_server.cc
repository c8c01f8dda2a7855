#include "machine/cluster/join/join_server.h"

#include <netinet/in.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/accept_loop.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/join/tokens.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/host/tls/pinned_connection.h"
#include "proto/text.h"

namespace uc::join {
namespace {

// The handshake and the request share this timeout, and the reply gets the same time again.
constexpr absl::Duration kConnectionTimeout = absl::Seconds(5);
constexpr absl::Duration kRetryDelay = absl::Seconds(2);
constexpr size_t kMaxSources = 4096;

// Returns the key for rate limiting: an IPv4 address, or the /64 of an IPv6 address, because one
// host can own a whole /64.
std::string SourceOf(const process::SocketAddress& address) {
  if (address.family() != AF_INET6) return address.ipv4().ToString();
  const in6_addr& bytes = reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr;
  return {reinterpret_cast<const char*>(&bytes), IN6_IS_ADDR_V4MAPPED(&bytes) ? 16U : 8U};
}

absl::Status HandleCall(const store::Mirror& mirror, const v1::ClusterKeys& keys,
                        const std::string& bytes, v1::JoinReply& reply) {
  v1::JoinCall call;
  if (!call.ParseFromString(bytes)) return absl::InvalidArgumentError("the call is malformed");
  // Only an up-to-date mirror knows of every revocation. The caller is not authenticated yet, so
  // the error gives no details.
  if (!mirror.Sync().ok()) return absl::UnavailableError("the cluster takes no changes just now");
  UC_RETURN_IF_ERROR(mirror.Read([&](const store::ClusterView& view) {
    return CheckToken(view, call.token_id(), call.secret(), absl::Now());
  }));
  if (call.has_withdraw()) return membership::WithdrawMachine(mirror, call.withdraw().machine_id());
  if (!call.has_admit()) return absl::UnimplementedError("this port serves only joining");
  UC_RETURN_IF_ERROR(membership::AdmitMachine(mirror, call.admit()));
  mirror.Read([&](const store::ClusterView& view) {
    LogInfo("the token ", call.token_id(), " admits ",
            view.MachineName(call.admit().candidate().id()));
    *reply.mutable_ticket() = membership::MakeTicket(view, keys);
  });
  return absl::OkStatus();
}

}  // namespace

bool RateLimiter::TryAcquire(const std::string& source, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (open_ >= kMaxOpen) return false;
  if (sources_.size() >= kMaxSources && !sources_.contains(source)) {
    std::erase_if(sources_, [&](const auto& entry) {
      return entry.second.open == 0 && entry.second.refilled_at <= now;
    });
    if (sources_.size() >= kMaxSources) return false;
  }
  Source& known = sources_[source];
  const absl::Time refilled_at = std::max(known.refilled_at, now) + kInterval;
  if (known.open >= kMaxOpenPerSource || refilled_at > now + kBurst * kInterval) return false;
  known.refilled_at = refilled_at;
  ++known.open;
  ++open_;
  return true;
}

void RateLimiter::Release(const std::string& source) {
  const absl::MutexLock lock(&mutex_);
  --sources_.at(source).open;
  --open_;
}

JoinServer::JoinServer(store::Mirror& mirror, Options options)
    : mirror_(mirror),
      options_(std::move(options)),
      worker_([this](const Cancellation&) { return Reconcile(); }),
      subscription_(mirror, {store::keys::kTokens}, [this] { worker_.Wake(); }) {}

absl::Duration JoinServer::Reconcile() {
  const absl::Duration left = mirror_.Read(LastExpiry) - absl::Now();
  const bool wanted = left > absl::ZeroDuration();
  absl::Status status;
  if (!wanted) acceptor_.reset();
  if (wanted && !acceptor_) status = Open();
  status.Update(options_.open_firewall_port(acceptor_ ? kJoinPort : 0));
  LogIfError("opening or closing the join port", status);
  if (!status.ok()) return kRetryDelay;
  return wanted ? left : absl::InfiniteDuration();
}

absl::Status JoinServer::Open() {
  std::vector<process::SocketAddress> addresses = options_.addresses;
  if (addresses.empty()) {
    const process::SocketAddress ipv4({}, kJoinPort);
    addresses = {process::SocketAddress::Parse("::", kJoinPort).value_or(ipv4), ipv4};
  }
  absl::StatusOr<Fd> listener;
  for (const process::SocketAddress& address : addresses) {
    if (!listener.ok()) listener = process::Listen(address, SOCK_STREAM);
  }
  UC_RETURN_IF_ERROR(listener.status());
  acceptor_.emplace().Run([this, kept = std::make_shared<Fd>(*std::move(listener))](
                              const Cancellation& stopping) { Accept(*kept, stopping); });
  return absl::OkStatus();
}

void JoinServer::Accept(Fd& listener, const Cancellation& stopping) {
  TaskGroup handlers;
  const auto handle = [&](const std::shared_ptr<Fd>& connection) {
    const std::string source = SourceOf(process::SocketAddress::PeerOf(*connection));
    if (!rate_limiter_.TryAcquire(source, absl::Now())) return;
    handlers.Run([this, connection, source](const Cancellation& closing) {
      Serve(*connection, closing);
      connection->Reset();
      rate_limiter_.Release(source);
    });
  };
  LogIfError("the join port", AcceptLoop(listener, Accepted::kNonBlocking, stopping, handle));
  // The port closes now, although the calls in progress still get their replies.
  listener.Reset();
}

void JoinServer::Serve(const Fd& connection, const Cancellation& stopping) const {
  // Only reading is shut down, so a client that has sent its request still gets the reply.
  const Cancellation::Hook hook(stopping, [&] { shutdown(connection.get(), SHUT_RD); });
  const absl::Time deadline = absl::Now() + kConnectionTimeout;
  absl::StatusOr<tls::PinnedConnection> link =
      tls::PinnedConnection::Accept(connection.get(), options_.credentials, deadline);
  if (!link.ok()) return;
  const absl::StatusOr<std::string> call = link->Receive(kMaxJoinCallBytes, deadline);
  v1::JoinReply reply;
  const absl::Status status =
      call.ok() ? HandleCall(mirror_, options_.keys, *call, reply) : call.status();
  if (absl::IsUnauthenticated(status)) LogIfError("a call on the join port", status);
  reply.set_code(status.raw_code());
  reply.set_message(ValidUtf8(status.message()));
  link->Send(reply.SerializeAsString(), absl::Now() + kConnectionTimeout).IgnoreError();
}

}  // namespace uc::join
