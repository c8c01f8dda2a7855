// Writes to a socket without raising SIGPIPE.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/fd.h"

namespace uc {

// Sends all of `data` on a blocking socket. If the other side has closed the socket, returns an
// error instead of raising SIGPIPE.
absl::Status SendAll(const Fd& socket, absl::string_view data);

}  // namespace uc
