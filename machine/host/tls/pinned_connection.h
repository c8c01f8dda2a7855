// TLS for a client that knows only the fingerprint of the cluster's CA, such as a joining machine.
// The process must ignore SIGPIPE.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/host/tls/cluster_certificates.h"

struct ssl_st;

namespace uc::tls {

// Returns the SHA-256 of the certificate in hex, or an empty string if `pem` holds no certificate.
std::string CertificateFingerprint(const std::string& pem);

// Exchanges length-prefixed messages over TLS on a connected, non-blocking socket, which must
// outlive this object. A call returns Unavailable if the connection breaks, and DeadlineExceeded if
// its deadline passes. Not thread-safe.
class PinnedConnection {
 public:
  // Performs the server's side of the handshake. The client is not authenticated.
  static absl::StatusOr<PinnedConnection> Accept(int socket, const Credentials& credentials,
                                                 absl::Time deadline);

  // Performs the client's side of the handshake. Returns PermissionDenied, with no message sent,
  // unless the server is a machine of the cluster whose CA has `ca_fingerprint`.
  static absl::StatusOr<PinnedConnection> Connect(int socket, const std::string& ca_fingerprint,
                                                  absl::Time deadline);

  absl::Status Send(const std::string& message, absl::Time deadline);
  // Returns the next message. A message of more than `max_bytes` is ResourceExhausted, and is not
  // read.
  absl::StatusOr<std::string> Receive(size_t max_bytes, absl::Time deadline);

 private:
  explicit PinnedConnection(ssl_st* tls);

  // Repeats a non-blocking OpenSSL call until it succeeds, fails or passes the deadline.
  absl::Status RetryUntilDone(const std::function<int()>& call, absl::Time deadline);
  absl::StatusOr<std::string> Read(size_t bytes, absl::Time deadline);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

}  // namespace uc::tls
