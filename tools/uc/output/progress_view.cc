#include "tools/uc/output/progress_view.h"

#include <ostream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/cancellation.h"
#include "tools/uc/output/status_line.h"

namespace uc::cli {

ProgressView::ProgressView(const Console& console, Style style, bool live)
    : console_(console), style_(style), live_(live) {
  if (!live_) return;
  ticker_.emplace([this](const Cancellation& /*stopping*/) {
    const absl::MutexLock lock(&mutex_);
    ++frame_;
    Redraw();
    return kSpinnerInterval;
  });
}

ProgressView::~ProgressView() {
  ticker_.reset();
  Pause();
}

void ProgressView::Show(const v1::DeployEvent& event) {
  const absl::MutexLock lock(&mutex_);
  paused_ = false;
  if (event.has_waiting()) {
    Redraw(absl::StrCat("Waiting for the rollout of revision ", event.waiting().revision(), "\n"));
  } else if (event.has_started()) {
    revision_ = event.started().revision();
    Log(absl::StrCat("Rolling out revision ", revision_));
  } else if (event.has_leg()) {
    Begin(event.leg());
  } else if (event.has_progress()) {
    Advance(event.progress());
  } else if (event.has_job_output()) {
    Quote(event.job_output().step(), event.job_output().text());
  } else if (event.has_outcome() && board_) {
    board_->End();
  }
}

void ProgressView::PrintAbove(const std::string& lines) {
  const absl::MutexLock lock(&mutex_);
  Redraw(lines);
}

void ProgressView::Pause() {
  const absl::MutexLock lock(&mutex_);
  Freeze();
  paused_ = true;
}

void ProgressView::Begin(const v1::Leg& stage) {
  if (board_) board_->End();
  Freeze();
  const bool follows_another = board_.has_value();
  board_.emplace(stage, style_);
  for (int i = 0; i < stage.steps_size(); ++i)
    labels_[stage.first_step() + i] = LabelOf(stage.steps(i));
  if (stage.undo()) {
    Redraw(absl::StrCat(follows_another ? "\n" : "", FormatUndo(revision_, stage, style_)));
  } else if (stage.first_step() > 0) {
    Log(absl::StrCat("Going on with revision ", revision_));
  }
}

void ProgressView::Advance(const v1::StepProgress& progress) {
  const std::optional<std::string> line = board_ ? board_->Apply(progress) : std::nullopt;
  if (!line) return;
  Log(*line);
  // The outcome will not mention this failure, so its output is shown now.
  if (board_->IsIgnoredFailure(progress)) Quote(progress.step(), progress.output());
}

void ProgressView::Quote(uint32_t step, const std::string& output) {
  if (output.empty()) return;
  const std::string margin = style_.Paint(Color::kDim, labels_[step] + " |");
  std::string lines;
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(output, "\n"), '\n')) {
    absl::StrAppend(&lines, margin, " ", Printable(absl::StripSuffix(line, "\r")), "\n");
  }
  Redraw(lines);
}

void ProgressView::Log(const std::string& line) {
  if (!live_) console_.err << line + "\n" << std::flush;
}

void ProgressView::Redraw(const std::string& above) {
  std::string text = above;
  if (live_ && !paused_ && revision_ != 0 && board_) {
    constexpr char kClearLine[] = "\x1b[K";
    constexpr char kClearBelow[] = "\x1b[J";
    const std::vector<std::string> lines = board_->Draw(revision_, console_.screen_size(), frame_);
    text = absl::StrCat("\r", lines_drawn_ == 0 ? "" : absl::StrCat("\x1b[", lines_drawn_, "A"),
                        above.empty() ? "" : kClearBelow, above);
    for (const std::string& line : lines) absl::StrAppend(&text, line, kClearLine, "\n");
    text += kClearBelow;
    lines_drawn_ = lines.size();
  }
  if (!text.empty()) console_.err << text << std::flush;
}

void ProgressView::Freeze() {
  Redraw();
  lines_drawn_ = 0;
}

}  // namespace uc::cli
