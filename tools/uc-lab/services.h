// Brings hosts up: the init, the network, then Docker, sshd and ucd, or the registry.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

inline constexpr char kRegistryProgram[] = "docker-registry";

// Starts whatever does not run on these hosts, and returns when all of it answers.
absl::Status StartHosts(const Lab& lab, const std::vector<Host>& hosts);

// Calls `check` until it passes. After `patience`, returns its last failure.
absl::Status WaitUntil(absl::Duration patience, const std::function<absl::Status()>& check);

}  // namespace uc::lab
