// Changes the cluster's domain, for `uc dns set`, `reserve` and `release`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// sslip.io resolves a name to the address that is spelt in it, so a domain that ends in this suffix
// is registered nowhere.
inline constexpr char kReservedSuffix[] = ".sslip.io";

// Asks for confirmation if the domain differs, sets it, and prints it. An empty one removes it.
absl::StatusOr<ExitCode> ChangeDomain(Session& session, const std::string& typed);

}  // namespace uc::cli
