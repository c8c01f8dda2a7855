#include "machine/network/mesh/peers.h"

#include <arpa/inet.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "machine/network/mesh/keys.h"

namespace uc::mesh {
namespace {

bool IsHost(const std::string& host) {
  if (!host.starts_with('[') || !host.ends_with(']')) return Ipv4Address::Parse(host).ok();
  in6_addr address = {};
  return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1;
}

bool IsPort(const std::string& text) {
  int port = 0;
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &port) &&
         port > 0 && port <= UINT16_MAX;
}

absl::Status CheckPeer(const Peer& peer, const Ipv4Prefix& network) {
  std::string key;
  if (!absl::Base64Unescape(peer.public_key, &key) || key.size() != kKeyBytes ||
      absl::Base64Escape(key) != peer.public_key) {
    return absl::InvalidArgumentError("its key is not a WireGuard key");
  }
  if (!network.Contains(peer.subnet.first) || peer.subnet.length < network.length) {
    return absl::InvalidArgumentError(absl::StrCat("it is outside ", network.ToString()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckEndpoint(const std::string& endpoint) {
  const size_t colon = endpoint.rfind(':');
  if (colon != std::string::npos && IsHost(endpoint.substr(0, colon)) &&
      IsPort(endpoint.substr(colon + 1))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the endpoint \"", absl::CHexEscape(endpoint),
                                                 "\" is not IPV4:PORT or [IPV6]:PORT"));
}

absl::StatusOr<std::vector<Peer>> UsablePeers(std::vector<Peer> peers, const Ipv4Prefix& network,
                                              const Ipv4Prefix& subnet) {
  std::ranges::stable_sort(peers, {}, &Peer::daemon_only);
  std::vector<Peer> usable;
  std::set<std::string> keys;
  for (Peer& peer : peers) {
    const std::string name = absl::StrCat("the peer at ", peer.subnet.ToString());
    UC_RETURN_IF_ERROR(Annotate(CheckPeer(peer, network), name));
    // If subnets overlapped, WireGuard would silently move the addresses from one peer to the
    // other.
    const bool clashes = peer.subnet.Overlaps(subnet) || keys.contains(peer.public_key) ||
                         std::ranges::any_of(usable, [&](const Peer& other) {
                           return other.subnet.Overlaps(peer.subnet);
                         });
    if (clashes && peer.daemon_only) continue;
    if (clashes) {
      return absl::InvalidArgumentError(absl::StrCat(name, " has another machine's subnet or key"));
    }
    std::erase_if(peer.endpoints, [&](const std::string& endpoint) {
      const absl::Status status = CheckEndpoint(endpoint);
      LogIfError(name, status);
      return !status.ok();
    });
    keys.insert(peer.public_key);
    usable.push_back(std::move(peer));
  }
  return usable;
}

Ipv4Prefix AllowedAddresses(const Peer& peer) {
  return peer.daemon_only ? Ipv4Prefix{.first = ports::MachineAddress(peer.subnet)} : peer.subnet;
}

}  // namespace uc::mesh
