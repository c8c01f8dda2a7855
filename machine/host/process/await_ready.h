// Waits for one file descriptor.
#pragma once

#include <poll.h>

#include <cstdint>

#include "absl/time/time.h"
#include "base/fd.h"

namespace uc::process {

// Waits for the poll(2) `events` on `fd`. Returns false at the deadline, or once `stop_event` is
// readable. An invalid descriptor never becomes ready.
bool AwaitReady(int fd, int16_t events, const Fd& stop_event,
                absl::Time deadline = absl::InfiniteFuture());

}  // namespace uc::process
