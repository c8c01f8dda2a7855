// Pipes, and a wait for input that a cancellation ends.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "base/fd.h"

namespace uc {

// Both ends block, and are closed on exec.
struct Pipe {
  static absl::StatusOr<Pipe> Open();

  Fd reader;
  Fd writer;
};

// Appends what can be read from `input` without waiting, and stops once `text` is longer than
// `max_bytes`. Returns false at the end of the input.
bool ReadAvailable(const Fd& input, std::string& text, size_t max_bytes);

// Returns the time left until `deadline` as the timeout of poll(2), rounded up.
int PollTimeout(absl::Time deadline);

// Waits for input on a descriptor until a Cancellation, which must outlive the object, is
// cancelled.
class InputWaiter {
 public:
  explicit InputWaiter(const Cancellation& cancellation);

  // Returns once a read of `fd` would not block, or else Cancelled or DeadlineExceeded.
  absl::Status Await(int fd, absl::Time deadline = absl::InfiniteFuture()) const;

 private:
  const Cancellation& cancellation_;
  const absl::StatusOr<Pipe> wake_;
  const Cancellation::Hook hook_;
};

}  // namespace uc
