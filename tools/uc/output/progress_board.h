#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/uc/output/console.h"
#include "tools/uc/output/text.h"
#include "uc/v1/plan.pb.h"

namespace uc::cli {

// What a step acts on, such as "web/2", "web/hook" or "app:2".
std::string LabelOf(const v1::Step& step);

// The lines that open an undo, with its cause.
std::string FormatUndo(uint64_t revision, const v1::Leg& leg, const Style& style);

// How one leg of a rollout stands, as text: a row for each image on a machine, each replica, each
// job and each wait.
class ProgressBoard {
 public:
  ProgressBoard(v1::Leg leg, Style style);

  // Returns it as a line for a log, or nothing if it is no news or is of another leg.
  std::optional<std::string> Apply(const v1::StepProgress& progress);

  // Whether that is the failure of a step that stops nothing.
  bool GoesOnDespite(const v1::StepProgress& progress) const;

  // Nothing more of this leg will run.
  void End() { ended_ = true; }

  // Lines that fit the screen with room for the cursor. If the rows do not all fit, those that are
  // under way or failed come first. `frame` turns the spinner.
  std::vector<std::string> Draw(uint64_t revision, ScreenSize screen, size_t frame) const;

 private:
  // In the order of their claim to a place on a full screen.
  enum class RowState : uint8_t { kFailed, kRunning, kWaiting, kDone };

  struct Row {
    std::string label;
    // Indexes into the leg, in its order.
    std::vector<int> steps;
  };

  std::optional<int> IndexOf(const v1::StepProgress& progress) const;
  std::string Describe(int step) const;
  RowState StateOf(const Row& row) const;
  // The step that says most about the row, if any has begun.
  std::optional<int> TellingStep(const Row& row) const;
  std::string DrawRow(const Row& row, size_t columns, size_t frame) const;

  v1::Leg leg_;
  Style style_;
  bool ended_ = false;
  std::vector<Row> rows_;
  size_t label_width_ = 0;
  // The latest of each step.
  std::vector<v1::StepProgress> progress_;
};

}  // namespace uc::cli
