// The command line of `ucd join`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/join/tokens.h"

namespace uc::join {

inline constexpr char kInstanceIdLabel[] = "instance-id";
inline constexpr char kTokenVariable[] = "UC_JOIN_TOKEN";

inline constexpr char kJoinUsage[] = R"(Usage: ucd join [FLAGS] [TOKEN]

Joins this host to a cluster, with a token from `uc machine token`. The token is best kept out of
the arguments: give --token-file, set UC_JOIN_TOKEN, or pipe it in.

  --token-file FILE          read the token from this file, or with - from standard input
  --address HOST[:PORT]      where to ask, in place of the token's addresses
  --timeout DURATION         how long to keep trying (default 10m)
  -n, --name NAME            default: the host's name, with a number if that is taken
  --label KEY=VALUE          a label, for placement
  --spot                     the machine may be taken away at short notice
  --instance-id ID           the label instance-id (default: from cloud-init or DMI)
  --public-ip auto|none|IP   its address on the internet
  --wg-endpoint IP[:PORT]    where other machines reach it
  --wg-port N, --wg-mtu N    WireGuard's UDP port (default 51820), and the mesh's MTU
  --no-caddy                 serve no HTTP ingress
)";

// The parsed arguments of `ucd join`.
struct JoinFlags {
  // At most one of `token` and `token_file` is set.
  std::string token;
  std::string token_file;
  std::vector<JoinAddress> addresses;
  std::optional<absl::Duration> timeout;
  v1::MachineOptions machine;
};

// Parses the arguments after `join`. No error message repeats an argument that may be a token.
absl::StatusOr<JoinFlags> ParseJoinFlags(const std::vector<std::string>& words);

// Returns the cloud instance's id from the files below `root`, or an empty string if they have
// none. No metadata service is called.
std::string FindInstanceId(const std::string& root = "");

}  // namespace uc::join
