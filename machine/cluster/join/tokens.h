// A join token as text, and as the store keeps it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/token.pb.h"

namespace uc {

// TCP. Below the range from which Linux gives outgoing connections their ports.
inline constexpr uint16_t kJoinPort = 7751;

struct JoinAddress {
  // HOST, HOST:PORT, IPv6 or [IPv6]:PORT.
  static absl::StatusOr<JoinAddress> Parse(const std::string& text);
  std::string ToString() const;
  bool operator==(const JoinAddress&) const = default;

  std::string host;
  uint16_t port = kJoinPort;
};

struct JoinToken {
  // No error repeats any of the text.
  static absl::StatusOr<JoinToken> Parse(absl::string_view text);
  // One word of letters, digits and `.-_`. It ends in parts of fixed length, so a cut is noticed.
  std::string ToString() const;
  bool operator==(const JoinToken&) const = default;

  std::vector<JoinAddress> addresses;
  std::string cluster_id;
  std::string ca_fingerprint;
  std::string id;
  std::string secret;
};

// The calls of token.proto. Making a token clears away those that have expired.
absl::StatusOr<v1::CreateTokenResponse> CreateToken(const Mirror& mirror,
                                                    const std::string& ca_certificate,
                                                    const v1::CreateTokenRequest& request,
                                                    absl::Time now);
v1::ListTokensResponse ListTokens(const ClusterView& view);
absl::Status RevokeTokens(const Mirror& mirror, const v1::RevokeTokensRequest& request);

// Unauthenticated unless that token is valid.
absl::Status CheckToken(const ClusterView& view, const std::string& id, const std::string& secret,
                        absl::Time now);

// When the last token expires. The infinite past if there is none.
absl::Time LastExpiry(const ClusterView& view);

}  // namespace uc
