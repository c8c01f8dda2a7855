// The certificates of your own that the ingress serves.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "client/client.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

// Adds, lists and removes certificates. No call returns a key. The class is thread-safe, and must
// not outlive the client.
class Certificates {
 public:
  explicit Certificates(Client& client) : client_(client) {}

  // Stores a certificate, and replaces an earlier one with the same first hostname. Both arguments
  // are PEM, and either may hold any part, in any order.
  absl::StatusOr<v1::AddedCertificate> Add(
      const std::string& chain, const std::string& key,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<std::vector<v1::AddedCertificate>> List(
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::AddedCertificate> Remove(
      const std::string& name, const Cancellation& cancellation = Cancellation::Never());

  // Wait up to 30 s until every ingress serves what Add has returned, or no longer serves what
  // Remove has returned. A machine that does not answer gets a warning, and follows when it is
  // back.
  absl::Status AwaitServed(const v1::AddedCertificate& added,
                           const Cancellation& cancellation = Cancellation::Never());
  absl::Status AwaitGone(const v1::AddedCertificate& removed,
                         const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

// Returns the bytes of the file `path` as text for Add. For a file that is not PEM, or whose key is
// encrypted, the error gives the openssl command that converts it.
absl::StatusOr<std::string> PemText(absl::string_view bytes, const std::string& path);

}  // namespace uc
