#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace uc::streams {

// Splits the engine's output of a process without a terminal into frames. Each frame belongs to
// stdout or to stderr, and may arrive in any number of pieces. Not thread-safe.
class FrameSplitter {
 public:
  using OnFrame = std::function<absl::Status(bool error, absl::string_view payload)>;

  explicit FrameSplitter(OnFrame on_frame) : on_frame_(std::move(on_frame)) {}

  // Calls `on_frame` for each frame that `piece` completes. Returns an error for a frame in which
  // the engine reports a failure of its own.
  absl::Status Add(absl::string_view piece);

 private:
  const OnFrame on_frame_;
  std::string buffer_;
};

// A size far above that of any real frame or log record.
inline constexpr size_t kMaxFrameBytes = 4 << 20;

}  // namespace uc::streams
