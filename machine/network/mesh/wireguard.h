// Reads and changes the mesh interface through `wg`, which speaks to the kernel and to wireguard-go
// alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/ipv4.h"
#include "machine/network/mesh/mesh.h"

namespace uc {

struct WireGuardState {
  struct Peer {
    MeshLink link;
    std::string allowed_addresses;
  };

  std::string private_key;
  std::string public_key;
  uint16_t port = 0;
  // By public key.
  std::map<std::string, Peer> peers;
};

// Reads the output of `wg show INTERFACE dump`. Errors quote none of it, for it holds the key.
absl::StatusOr<WireGuardState> ParseWireGuardDump(absl::string_view dump);

absl::StatusOr<WireGuardState> ReadWireGuard();

// Interrupts traffic for a moment, even if nothing changes.
absl::Status SetWireGuardIdentity(const std::string& private_key, uint16_t port);

// Changes to peers, made in order by one call.
class PeerChanges {
 public:
  void Remove(const std::string& key);

  // With an endpoint, a handshake starts at once.
  void Add(const std::string& key, const Ipv4Prefix& allowed, const std::string& endpoint);

  void SetAllowed(const std::string& key, const Ipv4Prefix& allowed);

  absl::Status Apply() const;

 private:
  std::vector<std::string> words_;
};

}  // namespace uc
