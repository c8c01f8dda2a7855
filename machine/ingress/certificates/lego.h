// Orders wildcard certificates by running lego, which knows the DNS providers' APIs.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "base/cancellation.h"
#include "machine/ingress/certificates/acme.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

struct Lego {
  // The program's name or path.
  std::string program = "lego";
  // The folder for its files, which exists only while it runs.
  std::string folder;
};

bool IsInstalled(const Lego& lego);

// Obtains one certificate for DOMAIN and *.DOMAIN, with the order's own account. The provider's
// variables reach lego through its environment alone.
OrderOutcome OrderWildcard(const Lego& lego, const AcmeOrder& order, const v1::DnsChallenge& dns,
                           const Cancellation& cancellation);

// Returns the outcome that the log of a failed run tells of, with the variables' values hidden.
OrderOutcome ReadLegoFailure(absl::string_view log, const v1::DnsChallenge& dns, absl::Time now);

}  // namespace uc::certificates
