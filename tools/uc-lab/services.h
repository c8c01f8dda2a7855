// Brings hosts up: the init, the network, then Docker, sshd and ucd, or the registry.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

inline constexpr char kRegistryProgram[] = "docker-registry";

// Starts whatever is not running on `hosts`, and returns when every service answers.
absl::Status StartHosts(const Lab& lab, const std::vector<Host>& hosts);

// Calls `check` until it passes. After `timeout`, returns its last failure.
absl::Status WaitUntil(absl::Duration timeout, const std::function<absl::Status()>& check);

}  // namespace uc::lab
