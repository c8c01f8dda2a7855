// A client for ACME (RFC 8555) that uses the http-01 challenge.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "machine/host/tls/site_certificates.h"

namespace uc::certificates {

// The parameters for ordering one hostname's certificate.
struct AcmeOrder {
  // The URL of the ACME directory.
  std::string directory;
  // The root certificate, in PEM, that verifies the ACME server. Empty means the system's roots.
  std::string trusted_root;
  // The account's contact address, which may be empty.
  std::string email;
  std::string account_key;
  // The hostname or, for lego, *.DOMAIN.
  std::string hostname;
  // Publishes the challenge, and returns once http://HOSTNAME/.well-known/acme-challenge/TOKEN
  // serves `answer`. The token has only letters, digits, `-` and `_`.
  std::function<absl::Status(const std::string& token, const std::string& answer)> serve;
  // How long the whole order may take.
  absl::Duration timeout;
};

// How an order has ended.
struct OrderOutcome {
  absl::StatusOr<tls::ChainAndKey> certificate = absl::UnknownError("the order has not ended");
  // How many challenges the authority has checked and found wrong.
  int failed_validations = 0;
  // The time before which the authority has asked not to be tried again.
  absl::Time retry_after = absl::InfinitePast();
  // True if `retry_after` holds for all hostnames.
  bool authority_is_down = false;
};

// Obtains a certificate. If the account is new, this creates it and agrees to the authority's
// terms. An error quotes the authority's reason.
OrderOutcome OrderCertificate(const AcmeOrder& order, const Cancellation& cancellation);

}  // namespace uc::certificates
