// A client for ACME (RFC 8555), with the challenge http-01.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "machine/host/tls/sites.h"

namespace uc {

struct AcmeOrder {
  // A URL.
  std::string directory;
  // In PEM. Empty means the system's.
  std::string trusted_root;
  // May be empty.
  std::string email;
  std::string account_key;
  std::string hostname;
  // Returns once http://HOSTNAME/.well-known/acme-challenge/TOKEN gives `answer`. The token has
  // only letters, digits, `-` and `_`.
  std::function<absl::Status(const std::string& token, const std::string& answer)> serve;
  absl::Time deadline;
};

// Makes the account, which agrees to the authority's terms, if it is new. An error quotes the
// authority's reason.
absl::StatusOr<KeyedChain> OrderCertificate(const AcmeOrder& order,
                                            const Cancellation& cancellation);

}  // namespace uc
