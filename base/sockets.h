#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/fd.h"

namespace uc {

// As WriteAll, for a socket, and with no SIGPIPE if the other side has closed it.
absl::Status SendAll(const Fd& socket, absl::string_view data);

}  // namespace uc
