#include "machine/network/mesh/wireguard.h"

#include <sys/socket.h>

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/sockets.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/sockets.h"

namespace uc::mesh {
namespace {

// This interval is short enough to keep the NAT mappings of common routers alive.
constexpr char kKeepaliveSeconds[] = "25";
constexpr absl::Duration kTimeout = absl::Seconds(5);

std::string ValueOf(const std::string& field) { return field == "(none)" ? "" : field; }

}  // namespace

absl::StatusOr<WireGuardState> ParseWireGuardDump(absl::string_view dump) {
  const auto unreadable = [] { return absl::InternalError("cannot read the output of wg show"); };
  const std::vector<absl::string_view> lines = absl::StrSplit(dump, '\n', absl::SkipEmpty());
  if (lines.empty()) return unreadable();

  std::vector<std::string> fields = absl::StrSplit(lines[0], '\t');
  uint32_t port = 0;
  if (fields.size() < 3 || !absl::SimpleAtoi(fields[2], &port)) return unreadable();
  WireGuardState state = {.private_key = ValueOf(fields[0]),
                          .public_key = ValueOf(fields[1]),
                          .port = static_cast<uint16_t>(port)};

  for (size_t i = 1; i < lines.size(); ++i) {
    fields = absl::StrSplit(lines[i], '\t');
    LinkStatus link;
    int64_t handshake = 0;
    if (fields.size() < 7 || !absl::SimpleAtoi(fields[4], &handshake) ||
        !absl::SimpleAtoi(fields[5], &link.received_bytes) ||
        !absl::SimpleAtoi(fields[6], &link.sent_bytes)) {
      return unreadable();
    }
    link.public_key = fields[0];
    link.endpoint = ValueOf(fields[2]);
    if (handshake > 0) link.last_handshake = absl::FromUnixSeconds(handshake);
    state.peers[fields[0]] = {.link = link, .allowed_addresses = ValueOf(fields[3])};
  }
  return state;
}

absl::StatusOr<WireGuardState> ReadWireGuard() {
  UC_ASSIGN_OR_RETURN(
      const std::string dump,
      RunChecked({"wg", "show", ports::kMeshInterface, "dump"}, {.timeout = kTimeout}));
  return ParseWireGuardDump(dump);
}

absl::Status ProbeWireGuardGo() {
  // This asks as `wg` does, but without the cost of starting a program.
  UC_ASSIGN_OR_RETURN(const auto address,
                      process::SocketAddress::Unix(
                          absl::StrCat("/var/run/wireguard/", ports::kMeshInterface, ".sock")));
  UC_ASSIGN_OR_RETURN(const Fd connection, process::Connect(address, SOCK_STREAM | SOCK_NONBLOCK));
  UC_RETURN_IF_ERROR(SendAll(connection, "get=1\n\n"));
  shutdown(connection.get(), SHUT_WR);
  const absl::Time deadline = absl::Now() + absl::Seconds(3);
  std::array<char, 4096> ignored;
  while (process::AwaitReady(connection.get(), POLLIN, Fd(), deadline)) {
    if (recv(connection.get(), ignored.data(), ignored.size(), 0) == 0) return absl::OkStatus();
  }
  return absl::DeadlineExceededError("its socket gives no answer");
}

absl::Status SetWireGuardIdentity(const std::string& private_key, uint16_t port) {
  // The key goes through a pipe. Ubuntu's AppArmor profile lets wg open no file outside
  // /etc/wireguard, but a pipe has no path that a profile could refuse.
  return RunChecked({"wg", "set", ports::kMeshInterface, "private-key", "/dev/stdin", "listen-port",
                     absl::StrCat(port)},
                    {.input = private_key, .timeout = kTimeout})
      .status();
}

void PeerChanges::Remove(const std::string& key) {
  arguments_.insert(arguments_.end(), {"peer", key, "remove"});
}

void PeerChanges::Add(const std::string& key, const Ipv4Prefix& allowed,
                      const std::string& endpoint) {
  SetAllowed(key, allowed);
  if (!endpoint.empty()) arguments_.insert(arguments_.end(), {"endpoint", endpoint});
  // Turning keepalives on sends the first one at once, which starts a handshake.
  arguments_.insert(arguments_.end(), {"persistent-keepalive", kKeepaliveSeconds});
}

void PeerChanges::SetAllowed(const std::string& key, const Ipv4Prefix& allowed) {
  arguments_.insert(arguments_.end(), {"peer", key, "allowed-ips", allowed.ToString()});
}

absl::Status PeerChanges::Apply() const {
  if (arguments_.empty()) return absl::OkStatus();
  std::vector<std::string> argv = {"wg", "set", ports::kMeshInterface};
  argv.insert(argv.end(), arguments_.begin(), arguments_.end());
  return RunChecked(argv, {.timeout = kTimeout}).status();
}

}  // namespace uc::mesh
