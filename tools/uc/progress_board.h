#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/uc/console.h"
#include "tools/uc/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// How a rollout stands, as text: a row for each image on a machine, and for each replica.
class ProgressBoard {
 public:
  // The plan must outlive the board.
  ProgressBoard(const v1::Plan& plan, Style style);

  // Returns the event as a line for a log, or nothing if it is no news.
  std::optional<std::string> Apply(const v1::DeployEvent& event);

  // Lines that fit the screen with room for the cursor. If the rows do not all fit, those that are
  // under way or failed come first. `frame` turns the spinner.
  std::vector<std::string> Draw(ScreenSize screen, size_t frame) const;

 private:
  // In the order of their claim to a place on a full screen.
  enum class RowState : uint8_t { kFailed, kRunning, kWaiting, kDone };

  struct Row {
    std::string label;
    // Indexes into the plan, in its order.
    std::vector<int> steps;
  };

  std::optional<std::string> ApplyProgress(const v1::StepProgress& progress);
  std::string Describe(int step) const;
  RowState StateOf(const Row& row) const;
  // The step that says most about the row, if any has begun.
  std::optional<int> TellingStep(const Row& row) const;
  std::string DrawRow(const Row& row, size_t columns, size_t frame) const;

  const v1::Plan& plan_;
  Style style_;
  std::string heading_;
  std::vector<Row> rows_;
  size_t label_width_ = 0;
  // The latest of each step.
  std::vector<v1::StepProgress> progress_;
};

}  // namespace uc::cli
