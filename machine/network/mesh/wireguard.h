// Reads and changes the mesh interface through `wg`, which speaks to the kernel and to wireguard-go
// alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc::mesh {

// What WireGuard reports about the link to one peer.
struct LinkStatus {
  std::string public_key;
  // The endpoint that WireGuard is using.
  std::string endpoint;
  absl::Time last_handshake = absl::InfinitePast();
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
};

// The settings and the peers of the mesh interface, as `wg show` reports them.
struct WireGuardState {
  struct PeerState {
    LinkStatus link;
    std::string allowed_addresses;
  };

  std::string private_key;
  std::string public_key;
  uint16_t port = 0;
  // The peers, by public key.
  std::map<std::string, PeerState> peers;
};

// Parses the output of `wg show INTERFACE dump`. Errors never quote the output, because it holds
// the private key.
absl::StatusOr<WireGuardState> ParseWireGuardDump(absl::string_view dump);

absl::StatusOr<WireGuardState> ReadWireGuard();

// Fails unless wireguard-go reports its state within three seconds, for which it takes its locks.
absl::Status ProbeWireGuardGo();

// Sets the interface's private key and port. This interrupts traffic for a moment, even if nothing
// changes.
absl::Status SetWireGuardIdentity(const std::string& private_key, uint16_t port);

// Collects changes to WireGuard's peers. Apply makes them, in order, with one run of `wg set`.
class PeerChanges {
 public:
  void Remove(const std::string& key);

  // Adds a peer. If `endpoint` is not empty, a handshake starts at once.
  void Add(const std::string& key, const Ipv4Prefix& allowed, const std::string& endpoint);

  void SetAllowed(const std::string& key, const Ipv4Prefix& allowed);

  absl::Status Apply() const;

 private:
  std::vector<std::string> arguments_;
};

}  // namespace uc::mesh
