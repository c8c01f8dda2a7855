#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/progress_board.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Shows a rollout on stderr while the object lives: redrawn in place if `live`, else as a log. Each
// leg is a part of its own, and what jobs write stays on the screen.
class ProgressView {
 public:
  ProgressView(const Console& console, Style style, bool live);
  ~ProgressView();

  // A step is known from its leg, so the plan's steps must come as one too.
  void Show(const v1::DeployEvent& event);

  // Writes whole lines that stay, above the part that is redrawn.
  void Interject(const std::string& lines);

  // Leaves the screen as it is, for others to write below, until the next event.
  void Rest();

 private:
  void Begin(const v1::Leg& leg) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Advance(const v1::StepProgress& progress) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Quote(uint32_t step, const std::string& output) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Log(const std::string& line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Redraw(const std::string& above = "") ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Freeze() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Console& console_;
  const Style style_;
  const bool live_;
  absl::Mutex mutex_;
  // Zero until it has started: nothing is drawn for a deploy that is refused at once.
  uint64_t revision_ ABSL_GUARDED_BY(mutex_) = 0;
  // Of the latest leg.
  std::optional<ProgressBoard> board_ ABSL_GUARDED_BY(mutex_);
  // Of every leg's steps, because a job's last lines may come after the next leg.
  std::map<uint32_t, std::string> labels_ ABSL_GUARDED_BY(mutex_);
  bool resting_ ABSL_GUARDED_BY(mutex_) = false;
  size_t lines_drawn_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t frame_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Worker> ticker_;
};

}  // namespace uc::cli
