#include "tools/uc/output/status_line.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

const char* SpinnerAt(size_t frame) {
  constexpr std::array kFrames = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
  return kFrames[frame % kFrames.size()];
}

StatusLine::StatusLine(const Console& console, const std::string& text) : console_(console) {
  const auto draw = [&console, text = Printable(text), began = absl::Now()] {
    const absl::Duration elapsed = absl::Now() - began;
    const std::string line = absl::StrCat(SpinnerAt(elapsed / kSpinnerInterval), " ", text, " ... ",
                                          FormatElapsed(elapsed));
    const size_t room = std::max<size_t>(console.screen_size().columns, 1) - 1;
    console.err << absl::StrCat("\r", Truncate(line, room), "\x1b[K") << std::flush;
  };
  draw();
  ticker_.emplace([draw](const Cancellation& /*stopping*/) {
    draw();
    return kSpinnerInterval;
  });
}

StatusLine::~StatusLine() {
  ticker_.reset();
  console_.err << "\r\x1b[K" << std::flush;
}

}  // namespace uc::cli
