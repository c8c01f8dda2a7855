// The policy that decides where a hostname's certificate comes from, and when it is ordered.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/tls/site_certificates.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

// What a site says about its certificate.
struct SecureSite {
  bool operator==(const SecureSite&) const = default;

  // Whether ACME may supply the certificate.
  bool acme = true;
  // The certificate in the files that the site's snippet names. Empty if it names none.
  tls::ChainAndKey own;
};

// The hostnames that need certificates. A snippet's hostname may be a wildcard.
using SecureHostnames = std::map<std::string, SecureSite>;

// An InvalidArgument error names the bad setting by its flag and by its Caddyfile option.
absl::Status ValidateAcme(const v1::AcmeSettings& acme);

// Returns the URL of the hostname's ACME directory. Empty means the cluster's own authority.
std::string DirectoryFor(const std::string& hostname, const v1::AcmeSettings& acme);

// Returns how long to wait after that many consecutive failures.
absl::Duration BackOff(uint32_t failures);

// Returns when to order from `directory` next. `attempt_in_progress` says whether the machine named
// in the record may still be trying. `generation` is the generation of the ingress's settings.
absl::Time NextAttempt(const v1::CertificateRecord& record, const std::string& directory,
                       uint64_t generation, bool attempt_in_progress);

}  // namespace uc::certificates
