#include "tools/uc/progress_board.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace uc::cli {
namespace {

using v1::Step;
using v1::StepProgress;

constexpr std::array<const char*, 10> kSpinner = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};

struct Verb {
  const char* running;
  const char* done;
};

Verb VerbOf(Step::Kind kind) {
  switch (kind) {
    case Step::KIND_FETCH_IMAGE:
      return {"fetching", "present"};
    case Step::KIND_START:
      return {"starting", "ready"};
    case Step::KIND_ROUTE:
      return {"routing", "routed"};
    case Step::KIND_MONITOR:
      return {"watching", "stable"};
    case Step::KIND_UNROUTE:
      return {"draining", "drained"};
    case Step::KIND_STOP:
      return {"stopping", "stopped"};
    case Step::KIND_COMMIT:
      return {"committing", "committed"};
    case Step::KIND_REMOVE:
      return {"removing", "removed"};
    default:
      return {"working", "done"};
  }
}

std::string LabelOf(const Step& step, const v1::Plan& plan) {
  if (step.has_replica()) {
    return Printable(absl::StrCat(step.replica().service(), "/", step.replica().slot()));
  }
  if (step.image().empty()) return absl::StrCat("revision ", plan.revision());
  return Printable(step.image().substr(0, step.image().find('@')));
}

bool Retires(const Step& step) {
  return step.kind() == Step::KIND_UNROUTE || step.kind() == Step::KIND_STOP ||
         step.kind() == Step::KIND_REMOVE;
}

}  // namespace

ProgressBoard::ProgressBoard(const v1::Plan& plan, Style style)
    : plan_(plan), style_(style), heading_("Starting the rollout"), progress_(plan.steps_size()) {
  std::map<std::string, size_t> indexes;
  for (int i = 0; i < plan.steps_size(); ++i) {
    const Step& step = plan.steps(i);
    if (step.kind() == Step::KIND_COMMIT) continue;
    const std::string label = LabelOf(step, plan);
    const std::string key = step.has_replica() ? label : step.image() + " " + step.machine();
    const auto [entry, added] = indexes.emplace(key, rows_.size());
    if (added) rows_.push_back({.label = label});
    rows_[entry->second].steps.push_back(i);
    label_width_ = std::max(label_width_, Width(label));
  }
}

std::optional<std::string> ProgressBoard::Apply(const v1::DeployEvent& event) {
  if (event.has_progress()) return ApplyProgress(event.progress());
  std::string heading = heading_;
  if (event.has_waiting()) {
    heading = absl::StrCat("Waiting for the rollout of revision ", event.waiting().revision());
  } else if (event.has_started()) {
    heading = absl::StrCat("Rolling out revision ", event.started().revision());
  }
  if (heading == std::exchange(heading_, heading)) return std::nullopt;
  return heading_;
}

std::optional<std::string> ProgressBoard::ApplyProgress(const StepProgress& progress) {
  if (progress.step() >= progress_.size()) return std::nullopt;
  const int index = static_cast<int>(progress.step());
  const bool repeated = progress_[index].state() == progress.state();
  progress_[index] = progress;
  const Step& step = plan_.steps(index);
  const bool slow = step.kind() == Step::KIND_FETCH_IMAGE || step.kind() == Step::KIND_START;
  if (repeated || (progress.state() == StepProgress::STATE_RUNNING && !slow)) return std::nullopt;
  return absl::StrCat(LabelOf(step, plan_), ": ", Describe(index));
}

std::string ProgressBoard::Describe(int step) const {
  const Step& planned = plan_.steps(step);
  const StepProgress& progress = progress_[step];
  const Verb verb = VerbOf(planned.kind());
  std::string text = progress.state() == StepProgress::STATE_DONE ? verb.done : verb.running;
  if (planned.machine_absent()) {
    return style_.Show(absl::StrCat("revision ", planned.replica().revision(), " on ",
                                    planned.machine(), " will be ", verb.done,
                                    " when that machine returns"));
  }
  if (Retires(planned)) absl::StrAppend(&text, " revision ", planned.replica().revision());
  if (!planned.machine().empty()) absl::StrAppend(&text, " on ", planned.machine());
  if (progress.state() == StepProgress::STATE_FAILED) text += " failed";
  if (progress.has_took() && FromProto(progress.took()) >= absl::Milliseconds(50)) {
    absl::StrAppend(&text, " after ", FormatElapsed(FromProto(progress.took())));
  }
  if (!progress.detail().empty()) absl::StrAppend(&text, ": ", progress.detail());
  return style_.Show(text);
}

ProgressBoard::RowState ProgressBoard::StateOf(const Row& row) const {
  std::map<StepProgress::State, size_t> counts;
  for (const int step : row.steps) ++counts[progress_[step].state()];
  if (counts[StepProgress::STATE_FAILED] > 0) return RowState::kFailed;
  if (counts[StepProgress::STATE_RUNNING] > 0) return RowState::kRunning;
  return counts[StepProgress::STATE_DONE] == row.steps.size() ? RowState::kDone
                                                              : RowState::kWaiting;
}

std::optional<int> ProgressBoard::TellingStep(const Row& row) const {
  const auto rank = [&](int step) {
    if (progress_[step].state() == StepProgress::STATE_FAILED) return 4;
    if (progress_[step].state() == StepProgress::STATE_RUNNING) return 3;
    if (progress_[step].state() != StepProgress::STATE_DONE) return 0;
    // At rest, the new replica matters more than the end of the old one.
    return plan_.steps(step).kind() == Step::KIND_START ? 2 : 1;
  };
  const int latest_best = *std::max_element(row.steps.rbegin(), row.steps.rend(),
                                            [&](int a, int b) { return rank(a) < rank(b); });
  return rank(latest_best) == 0 ? std::nullopt : std::optional(latest_best);
}

std::string ProgressBoard::DrawRow(const Row& row, size_t columns, size_t frame) const {
  if (columns < 2) return "";
  const std::optional<int> step = TellingStep(row);
  const size_t label_width = std::min(label_width_, columns / 2);
  const std::string text =
      Truncate(absl::StrCat(PadRight(Truncate(row.label, label_width), label_width + 2),
                            step ? Describe(*step) : "waiting"),
               columns - 2);
  switch (StateOf(row)) {
    case RowState::kFailed:
      return style_.Paint(Color::kRed, "✗ " + text);
    case RowState::kRunning:
      return style_.Paint(Color::kYellow, kSpinner[frame % kSpinner.size()]) + " " + text;
    case RowState::kDone:
      return style_.Paint(Color::kGreen, "✓") + " " + text;
    case RowState::kWaiting:
      break;
  }
  return style_.Paint(Color::kDim, "· " + text);
}

std::vector<std::string> ProgressBoard::Draw(ScreenSize screen, size_t frame) const {
  // Writing to the last column, or on the last row, would move the lines that are redrawn.
  const size_t columns = std::max<size_t>(screen.columns, 1) - 1;
  const size_t room = std::max<size_t>(screen.rows, 2) - 2;

  std::vector<RowState> states;
  states.reserve(rows_.size());
  for (const Row& row : rows_) states.push_back(StateOf(row));
  std::vector<size_t> shown(rows_.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::stable_sort(shown.begin(), shown.end(),
                   [&](size_t a, size_t b) { return states[a] < states[b]; });
  shown.resize(std::min(shown.size(), room));
  std::sort(shown.begin(), shown.end());

  const size_t hidden = rows_.size() - shown.size();
  const std::string heading =
      absl::StrCat(heading_, "  ", std::count(states.begin(), states.end(), RowState::kDone), "/",
                   rows_.size(), hidden == 0 ? "" : absl::StrCat(" (", hidden, " not shown)"));
  std::vector<std::string> lines = {style_.Paint(Color::kBold, Truncate(heading, columns))};
  for (const size_t index : shown) lines.push_back(DrawRow(rows_[index], columns, frame));
  return lines;
}

}  // namespace uc::cli
