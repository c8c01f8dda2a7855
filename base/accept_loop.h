#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/cancellation.h"
#include "base/fd.h"

namespace uc {

// The mode of the connections that AcceptLoop hands over.
enum class Accepted : uint8_t { kBlocking, kNonBlocking };

// Accepts connections until `stopping` is cancelled, and calls `handle` for each on this thread.
// The listener is made non-blocking but is never shut down, so another process may share it.
// Returns an error only if the loop cannot wait.
absl::Status AcceptLoop(const Fd& listener, Accepted mode, const Cancellation& stopping,
                        absl::FunctionRef<void(const std::shared_ptr<Fd>& connection)> handle);

}  // namespace uc
