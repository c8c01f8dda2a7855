#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace uc {

// Cuts the engine's output of a process with no terminal into its frames.
class FrameSplitter {
 public:
  using OnFrame = std::function<absl::Status(bool error, absl::string_view payload)>;

  explicit FrameSplitter(OnFrame on_frame) : on_frame_(std::move(on_frame)) {}

  // A frame in which the engine tells of a failure of its own is an error.
  absl::Status Add(absl::string_view piece);

 private:
  const OnFrame on_frame_;
  std::string buffer_;
};

// No frame, and no record of a log, is near this.
inline constexpr size_t kMaxFrameBytes = 4 << 20;

}  // namespace uc
