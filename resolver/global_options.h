// The options of the global snippet that the daemons carry out in Caddy's place.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

struct GlobalOptions {
  // How much of the snippet they take, from its start. Zero if it has none.
  size_t bytes = 0;
  // With `local_certs`, "internal".
  std::string acme_ca;
  // A path.
  std::string acme_ca_root;
  std::string email;
  // Of options that have no effect.
  std::vector<std::string> warnings;
};

// InvalidArgument names an option that cannot be honoured. Other faults are left for Caddy to find.
absl::StatusOr<GlobalOptions> ReadGlobalOptions(const std::string& caddyfile);

}  // namespace uc
