// Forms a uc cluster from the lab's machines.
#pragma once

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

inline constexpr char kClusterDomain[] = "lab.test";

// Installs ucd on every machine, joins the machines with the commands that a user would run, and
// returns when every machine is up and the voters are chosen.
absl::Status FormCluster(const Lab& lab);

}  // namespace uc::lab
