// Reads those options of the global Caddyfile snippet that the daemons implement instead of Caddy.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

// The settings in the global options block, which is the `{ ... }` at the start of a Caddyfile.
struct GlobalOptions {
  // The offset in the snippet at which the block ends. Zero if the snippet has no such block.
  size_t block_bytes = 0;
  // The ACME directory to order certificates from, or "internal" if `local_certs` is set.
  std::string acme_ca;
  // The path of the ACME server's root certificate.
  std::string acme_ca_root;
  std::string email;
  // One warning for each option that has no effect.
  std::vector<std::string> warnings;
};

// Returns InvalidArgument, naming the option, if an option cannot be honoured. Other mistakes are
// left for Caddy to find.
absl::StatusOr<GlobalOptions> ReadGlobalOptions(const std::string& caddyfile);

}  // namespace uc
