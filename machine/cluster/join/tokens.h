// Join tokens: their text form, and their records in the store.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/token.pb.h"

namespace uc::join {

// The join port uses TCP. It lies below the range from which Linux picks ephemeral ports.
inline constexpr uint16_t kJoinPort = 7751;

// An address at which a joining machine can reach the join port.
struct JoinAddress {
  // Parses HOST, HOST:PORT, IPv6 or [IPv6]:PORT.
  static absl::StatusOr<JoinAddress> Parse(const std::string& text);
  std::string ToString() const;
  bool operator==(const JoinAddress&) const = default;

  std::string host;
  uint16_t port = kJoinPort;
};

// Everything that a host needs to join a cluster: where to ask, how to recognize the cluster, and
// the secret that authorizes the host. The store keeps only a hash of the secret.
struct JoinToken {
  // No error message repeats any part of `text`.
  static absl::StatusOr<JoinToken> Parse(absl::string_view text);
  // Returns one word of letters, digits and `.-_`. The last parts have fixed lengths, so Parse
  // detects a truncated token.
  std::string ToString() const;
  bool operator==(const JoinToken&) const = default;

  std::vector<JoinAddress> addresses;
  std::string cluster_id;
  std::string ca_fingerprint;
  std::string id;
  std::string secret;
};

// The next three functions implement token.proto. CreateToken also deletes the expired tokens.
absl::StatusOr<v1::CreateTokenResponse> CreateToken(const store::Mirror& mirror,
                                                    const std::string& ca_certificate,
                                                    const v1::CreateTokenRequest& request,
                                                    absl::Time now);
v1::ListTokensResponse ListTokens(const store::ClusterView& view);
absl::Status RevokeTokens(const store::Mirror& mirror, const v1::RevokeTokensRequest& request);

// Returns Unauthenticated unless the token `id` exists, has that secret and has not expired.
absl::Status CheckToken(const store::ClusterView& view, const std::string& id,
                        const std::string& secret, absl::Time now);

// Returns when the last token expires, or the infinite past if there is no token.
absl::Time LastExpiry(const store::ClusterView& view);

}  // namespace uc::join
