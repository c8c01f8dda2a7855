#include "tools/uc/progress_view.h"

#include <ostream>
#include <vector>

#include "absl/strings/str_cat.h"

namespace uc::cli {

ProgressView::ProgressView(const v1::Plan& plan, const Console& console, Style style, bool live)
    : console_(console), live_(live), board_(plan, style) {
  if (!live_) return;
  ticker_.emplace([this](const Cancellation& /*stopping*/) {
    const absl::MutexLock lock(&mutex_);
    ++frame_;
    Redraw();
    return absl::Milliseconds(80);
  });
}

ProgressView::~ProgressView() {
  ticker_.reset();
  const absl::MutexLock lock(&mutex_);
  Redraw();
}

void ProgressView::Show(const v1::DeployEvent& event) {
  const absl::MutexLock lock(&mutex_);
  const std::optional<std::string> line = board_.Apply(event);
  if (!line) return;
  has_news_ = true;
  if (!live_) console_.err << *line + "\n" << std::flush;
}

void ProgressView::Interject(const std::string& lines) {
  const absl::MutexLock lock(&mutex_);
  Redraw(lines);
}

void ProgressView::Redraw(const std::string& above) {
  std::string text = above;
  if (live_ && has_news_) {
    constexpr char kClearLine[] = "\x1b[K";
    constexpr char kClearBelow[] = "\x1b[J";
    const std::vector<std::string> lines = board_.Draw(console_.screen_size(), frame_);
    text = absl::StrCat("\r", lines_drawn_ == 0 ? "" : absl::StrCat("\x1b[", lines_drawn_, "A"),
                        above.empty() ? "" : kClearBelow, above);
    for (const std::string& line : lines) absl::StrAppend(&text, line, kClearLine, "\n");
    text += kClearBelow;
    lines_drawn_ = lines.size();
  }
  console_.err << text << std::flush;
}

}  // namespace uc::cli
