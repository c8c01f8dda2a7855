#pragma once

#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "tools/uc/console.h"
#include "tools/uc/progress_board.h"

namespace uc::cli {

// Shows a rollout on stderr while the object lives: redrawn in place if `live`, else as a log.
class ProgressView {
 public:
  ProgressView(const v1::Plan& plan, const Console& console, Style style, bool live);
  ~ProgressView();

  void Show(const v1::DeployEvent& event);

  // Writes whole lines that stay, above the part that is redrawn.
  void Interject(const std::string& lines);

 private:
  void Redraw(const std::string& above = "") ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Console& console_;
  const bool live_;
  absl::Mutex mutex_;
  ProgressBoard board_ ABSL_GUARDED_BY(mutex_);
  // Nothing is drawn for a deploy that is refused at once.
  bool has_news_ ABSL_GUARDED_BY(mutex_) = false;
  size_t lines_drawn_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t frame_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Worker> ticker_;
};

}  // namespace uc::cli
