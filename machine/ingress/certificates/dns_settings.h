// Checks and stores the settings of the DNS challenge.
#pragma once

#include "absl/status/statusor.h"
#include "uc/v1/ingress.pb.h"

namespace uc::certificates {

// Returns the settings that `wanted` leads to. A variable with no value keeps the one that it has
// in `stored`, so a client can send back what WithoutValues gave it. An error names the flag, and
// quotes no value of a variable.
absl::StatusOr<v1::DnsChallenge> MergeDnsChallenge(const v1::DnsChallenge& stored,
                                                   v1::DnsChallenge wanted);

// Checks that lego can order with these ACME settings.
absl::Status CheckAccountForLego(const v1::AcmeSettings& acme);

// Returns the settings with the variables' names, but not their values.
v1::DnsChallenge WithoutValues(v1::DnsChallenge dns);

}  // namespace uc::certificates
