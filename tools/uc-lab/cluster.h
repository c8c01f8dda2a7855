#pragma once

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

inline constexpr char kClusterDomain[] = "lab.test";

// Installs ucd on every machine, joins them with the user's own commands, and returns when every
// machine is up and the voters are chosen.
absl::Status FormCluster(const Lab& lab);

}  // namespace uc::lab
