#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "tools/uc/output/console.h"
#include "tools/uc/output/progress_board.h"
#include "tools/uc/output/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Shows a rollout on stderr for as long as the view exists. If `live`, a ProgressBoard is redrawn
// in place; otherwise each change is logged as a line. Each stage gets a board of its own, and the
// output of jobs stays on the screen.
class ProgressView {
 public:
  ProgressView(const Console& console, Style style, bool live);
  ~ProgressView();

  // Steps are known only from the event for their stage, so the caller sends the plan's steps as
  // one too.
  void Show(const v1::DeployEvent& event);

  // Writes whole lines that stay, above the part that is redrawn.
  void PrintAbove(const std::string& lines);

  // Stops redrawing until the next event, so that others can write below the board.
  void Pause();

 private:
  void Begin(const v1::Leg& stage) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Advance(const v1::StepProgress& progress) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Quote(uint32_t step, const std::string& output) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Log(const std::string& line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Redraw(const std::string& above = "") ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Freeze() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Console& console_;
  const Style style_;
  const bool live_;
  absl::Mutex mutex_;
  // Zero until the rollout has started, so that nothing is drawn for a deploy that is refused at
  // once.
  uint64_t revision_ ABSL_GUARDED_BY(mutex_) = 0;
  // The board of the latest stage.
  std::optional<ProgressBoard> board_ ABSL_GUARDED_BY(mutex_);
  // The labels of all stages' steps, because a job's last lines may arrive during the next stage.
  std::map<uint32_t, std::string> labels_ ABSL_GUARDED_BY(mutex_);
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  size_t lines_drawn_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t frame_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Worker> ticker_;
};

}  // namespace uc::cli
