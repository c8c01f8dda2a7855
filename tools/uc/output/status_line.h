// The spinner, and the single line of progress that uses it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "base/threads.h"
#include "tools/uc/output/console.h"

namespace uc::cli {

inline constexpr absl::Duration kSpinnerInterval = absl::Milliseconds(80);

// Returns the spinner's picture for a frame.
const char* SpinnerAt(size_t frame);

// The last line of a terminal, which says what is awaited and for how long. The line is redrawn on
// stderr while the object lives, and is gone afterwards. Nothing else may write to the terminal
// meanwhile.
class StatusLine {
 public:
  StatusLine(const Console& console, const std::string& text);
  ~StatusLine();

 private:
  const Console& console_;
  std::optional<Worker> ticker_;
};

}  // namespace uc::cli
