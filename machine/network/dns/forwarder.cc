#include "machine/network/dns/forwarder.h"

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"
#include "machine/network/dns/message_channel.h"

namespace uc::dns {
namespace {

// The C library has the same limit.
constexpr size_t kMaxNameServers = 3;
constexpr absl::Duration kTimeout = absl::Milliseconds(3600);
constexpr absl::Duration kPreferenceDuration = absl::Seconds(30);

// Each query uses a new socket, which has a random port and receives only from `server`.
std::optional<std::string> QueryNameServer(const std::string& server, absl::string_view query,
                                           Transport transport, const Fd& stop_event,
                                           absl::Time deadline) {
  const int type = transport == Transport::kUdp ? SOCK_DGRAM : SOCK_STREAM;
  absl::StatusOr<Fd> socket = process::Connect(
      process::SocketAddress::Parse(server, ports::kDnsPort).value_or(process::SocketAddress()),
      type | SOCK_NONBLOCK);
  if (!socket.ok()) return std::nullopt;
  MessageChannel channel(*std::move(socket), transport, stop_event);
  if (!channel.Send(query, deadline)) return std::nullopt;
  std::optional<std::string> reply;
  do {
    reply = channel.Receive(deadline);
  } while (reply && !CodeOfReply(query, *reply));
  return reply;
}

}  // namespace

std::vector<std::string> ParseNameServers(absl::string_view resolv_conf, Ipv4Address self) {
  std::vector<std::string> servers;
  for (const absl::string_view line : absl::StrSplit(resolv_conf, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(
        line.substr(0, line.find_first_of("#;")), absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() < 2 || words[0] != "nameserver" || servers.size() == kMaxNameServers) continue;
    const absl::StatusOr<process::SocketAddress> address =
        process::SocketAddress::Parse(words[1], ports::kDnsPort);
    if (address.ok() && address->ipv4() != self) servers.push_back(words[1]);
  }
  return servers;
}

std::optional<std::string> Forwarder::Forward(absl::string_view query, Transport transport) {
  const std::vector<std::string> servers =
      ParseNameServers(ReadFile(resolv_conf_path_).value_or(""), self_);
  const absl::Time deadline = absl::Now() + kTimeout;
  const size_t first = Preferred();
  std::optional<std::string> failure;
  bool all_replied = true;
  for (size_t tried = 0; tried < servers.size(); ++tried) {
    const size_t index = (first + tried) % servers.size();
    const absl::Time now = absl::Now();
    const absl::Duration share = (deadline - now) / static_cast<int64_t>(servers.size() - tried);
    std::optional<std::string> reply =
        QueryNameServer(servers[index], query, transport, stop_event_, now + share);
    all_replied = all_replied && reply.has_value();
    if (!reply) continue;
    const std::optional<ResponseCode> code = CodeOfReply(query, *reply);
    if (code != ResponseCode::kServerFailure && code != ResponseCode::kRefused) {
      // A later server may not know the private names that the first one knows. So it becomes
      // preferred only if an earlier server did not reply at all.
      if (!all_replied) Prefer(index);
      return reply;
    }
    failure = std::move(reply);
  }
  return failure;
}

size_t Forwarder::Preferred() {
  const absl::MutexLock lock(&mutex_);
  return absl::Now() < preferred_until_ ? preferred_ : 0;
}

void Forwarder::Prefer(size_t index) {
  const absl::MutexLock lock(&mutex_);
  preferred_ = index;
  preferred_until_ = absl::Now() + kPreferenceDuration;
}

}  // namespace uc::dns
