#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/cancellation.h"
#include "base/fd.h"

namespace uc {

// Accepts connections until `stopping` is cancelled, and calls `handle` for each on this thread.
// `flags` is SOCK_NONBLOCK for non-blocking connections, and otherwise zero. The listener is made
// non-blocking but is never shut down, so another process may share it. Returns an error only if
// the loop cannot start.
absl::Status AcceptLoop(const Fd& listener, int flags, const Cancellation& stopping,
                        absl::FunctionRef<void(const std::shared_ptr<Fd>& connection)> handle);

}  // namespace uc
