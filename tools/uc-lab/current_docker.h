// Gives hosts of the lab a current Docker, with containerd's image store and buildx.
#pragma once

#include "absl/status/status.h"

namespace uc::lab {

// Unpacks the packages of Debian's unstable suite into the lab's cache, unless they are there. It
// installs nothing on the real host. Call it before any host boots.
absl::Status FetchCurrentDocker();

// Makes the cached Docker the one that this host runs. Call it inside the host, at its first boot.
absl::Status InstallCurrentDocker();

}  // namespace uc::lab
