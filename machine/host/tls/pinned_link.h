// TLS for a caller that knows only the fingerprint of the cluster's CA. The process must ignore
// SIGPIPE.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/host/tls/certificates.h"

struct ssl_st;

namespace uc {

// SHA-256 of the certificate, in hex. Empty if `pem` holds none.
std::string CertificateFingerprint(const std::string& pem);

// Messages over a connected, non-blocking socket, which must outlive it. A link that breaks is
// Unavailable, and one that passes its deadline DeadlineExceeded.
class PinnedLink {
 public:
  static absl::StatusOr<PinnedLink> Accept(int socket, const Credentials& credentials,
                                           absl::Time deadline);

  // PermissionDenied, with nothing sent, unless the other end is a machine of the cluster whose CA
  // has that fingerprint.
  static absl::StatusOr<PinnedLink> Connect(int socket, const std::string& ca_fingerprint,
                                            absl::Time deadline);

  absl::Status Send(const std::string& message, absl::Time deadline);
  // ResourceExhausted, before any of it is read, for one of more than `max_bytes`.
  absl::StatusOr<std::string> Receive(size_t max_bytes, absl::Time deadline);

 private:
  explicit PinnedLink(ssl_st* tls);

  // Repeats an OpenSSL call until it succeeds.
  absl::Status Complete(const std::function<int()>& call, absl::Time deadline);
  absl::StatusOr<std::string> Read(size_t bytes, absl::Time deadline);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

}  // namespace uc
