#include "machine/cluster/join/join_client.h"

#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "machine/host/tls/pinned_connection.h"

namespace uc::join {
namespace {

constexpr int kConnectTimeoutMs = 3000;
constexpr absl::Duration kCallTimeout = absl::Seconds(20);
constexpr size_t kMaxReplyBytes = 16 << 20;

// Connects to `address`. Returns NotFound if the port is closed.
absl::StatusOr<Fd> Dial(const JoinAddress& address) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  int error = 0;
  for (; found != nullptr; found = found->ai_next) {
    Fd connection(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    error = connection.valid() && connect(connection.get(), found->ai_addr, found->ai_addrlen) == 0
                ? 0
                : errno;
    if (error == EINPROGRESS) {
      pollfd event = {.fd = connection.get(), .events = POLLOUT};
      socklen_t size = sizeof(error);
      if (poll(&event, 1, kConnectTimeoutMs) != 1 ||
          getsockopt(connection.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) {
        error = ETIMEDOUT;
      }
    }
    if (error == 0) return connection;
  }
  return error == ECONNREFUSED ? absl::NotFoundError("the port is closed")
                               : absl::UnavailableError(std::strerror(error));
}

absl::StatusOr<v1::JoinReply> CallAddress(const JoinAddress& address,
                                          const std::string& ca_fingerprint,
                                          const v1::JoinCall& call) {
  UC_ASSIGN_OR_RETURN(const Fd connection, Dial(address));
  const absl::Time deadline = absl::Now() + kCallTimeout;
  UC_ASSIGN_OR_RETURN(tls::PinnedConnection link,
                      tls::PinnedConnection::Connect(connection.get(), ca_fingerprint, deadline));
  UC_RETURN_IF_ERROR(link.Send(call.SerializeAsString(), deadline));
  UC_ASSIGN_OR_RETURN(const std::string bytes, link.Receive(kMaxReplyBytes, deadline));
  v1::JoinReply reply;
  if (!reply.ParseFromString(bytes)) return absl::UnavailableError("its reply is malformed");
  return reply;
}

}  // namespace

absl::StatusOr<v1::JoinTicket> CallJoinServer(JoinToken& token, v1::JoinCall call) {
  call.set_token_id(token.id);
  call.set_secret(token.secret);
  std::vector<std::string> failures;
  bool cluster_answered = false;
  bool other_ca_answered = false;
  bool all_closed = true;
  for (auto address = token.addresses.begin(); address != token.addresses.end(); ++address) {
    const absl::StatusOr<v1::JoinReply> reply = CallAddress(*address, token.ca_fingerprint, call);
    const absl::Status status =
        reply.ok() ? absl::Status(static_cast<absl::StatusCode>(reply->code()), reply->message())
                   : reply.status();
    if (reply.ok() && !IsTransient(status) && !absl::IsAborted(status)) {
      std::rotate(token.addresses.begin(), address, address + 1);
      UC_RETURN_IF_ERROR(status);
      return reply->ticket();
    }
    cluster_answered = cluster_answered || reply.ok();
    other_ca_answered = other_ca_answered || absl::IsPermissionDenied(status);
    all_closed = all_closed && absl::IsNotFound(status);
    failures.push_back(absl::StrCat(address->ToString(), ": ", status.message()));
  }
  const std::string all = absl::StrJoin(failures, "; ");
  if (other_ca_answered && !cluster_answered)
    return absl::PermissionDeniedError("the token was not sent: " + all);
  if (all_closed) {
    return absl::NotFoundError(
        "no machine has the join port open, as when every token is revoked or has expired: " + all);
  }
  return absl::UnavailableError("the cluster is out of reach: " + all);
}

}  // namespace uc::join
