// Opens a pair of sockets, and writes to a socket without raising SIGPIPE.
#pragma once

#include <array>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/fd.h"

namespace uc {

// Returns two stream sockets that are connected to each other.
absl::StatusOr<std::array<Fd, 2>> OpenSocketPair();

// Sends all of `data` on a blocking socket. If the other side has closed the socket, returns an
// error instead of raising SIGPIPE.
absl::Status SendAll(const Fd& socket, absl::string_view data);

}  // namespace uc
