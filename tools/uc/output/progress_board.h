#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

// Returns what a step acts on, such as "web/2", "web/hook" or "app:2".
std::string LabelOf(const v1::Step& step);

// Returns the line that announces an undo, with its cause.
std::string FormatUndo(uint64_t revision, const v1::Leg& stage, const Style& style);

// Tracks the progress of one stage of a rollout, and renders it as text. The board has a row for
// each image on a machine, each replica, each job and each wait. It does no I/O.
class ProgressBoard {
 public:
  ProgressBoard(v1::Leg stage, Style style);

  // Records the progress. Returns a line for a log, unless the state is not new or the step belongs
  // to another stage.
  std::optional<std::string> Apply(const v1::StepProgress& progress);

  // Returns whether the progress reports a failure after which the rollout continues.
  bool IsIgnoredFailure(const v1::StepProgress& progress) const;

  // Records that no more steps of this stage will run.
  void End() { ended_ = true; }

  // Returns lines that fit the screen and leave room for the cursor. If not all rows fit, those
  // that have failed or are running are preferred. `frame` turns the spinner.
  std::vector<std::string> Draw(uint64_t revision, ScreenSize screen, size_t frame) const;

 private:
  // When the screen is full, rows in an earlier state are preferred.
  enum class RowState : uint8_t { kFailed, kRunning, kWaiting, kDone };

  struct Row {
    std::string label;
    // The indexes of the row's steps in the stage, in order.
    std::vector<int> steps;
  };

  std::optional<int> IndexOf(const v1::StepProgress& progress) const;
  std::string Describe(int step) const;
  RowState StateOf(const Row& row) const;
  // Returns the step that says most about the row, if any has begun.
  std::optional<int> RepresentativeStep(const Row& row) const;
  std::string DrawRow(const Row& row, size_t columns, size_t frame) const;

  v1::Leg stage_;
  Style style_;
  bool ended_ = false;
  std::vector<Row> rows_;
  size_t label_width_ = 0;
  // The latest progress of each step.
  std::vector<v1::StepProgress> progress_;
};

}  // namespace uc::cli
