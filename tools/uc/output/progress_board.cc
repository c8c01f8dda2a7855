#include "tools/uc/output/progress_board.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tools/uc/output/status_line.h"

namespace uc::cli {
namespace {

using v1::Step;
using v1::StepProgress;

struct Verb {
  const char* running;
  const char* done;
};

Verb VerbOf(const Step& step) {
  switch (step.kind()) {
    case Step::KIND_FETCH_IMAGE:
    case Step::KIND_FETCH_FILES:
      return {"fetching", "present"};
    case Step::KIND_START:
      return {"starting", step.no_wait() ? "started" : "ready"};
    case Step::KIND_ROUTE:
      return {"routing", "routed"};
    case Step::KIND_MONITOR:
      return {"watching", "stable"};
    case Step::KIND_UNROUTE:
      return {"draining", "drained"};
    case Step::KIND_STOP:
      return {"stopping", step.no_wait() ? "signalled" : "stopped"};
    case Step::KIND_COMMIT:
      return {"committing", "committed"};
    case Step::KIND_REMOVE:
      return {"removing", step.no_wait() ? "released" : "removed"};
    case Step::KIND_RUN_JOB:
      return {"running", "completed"};
    case Step::KIND_WAIT:
      return {"waiting", "waited"};
    case Step::KIND_CHECK:
      return {"checking", "still ready"};
    case Step::KIND_SETTLE:
      return {"settling", "settled"};
    default:
      return {"working", "done"};
  }
}

// Returns whether the step takes long enough that its start is worth a line in a log.
bool IsSlow(const Step& step) {
  return step.kind() == Step::KIND_FETCH_IMAGE || step.has_files() ||
         step.kind() == Step::KIND_START || step.kind() == Step::KIND_RUN_JOB ||
         step.kind() == Step::KIND_WAIT;
}

// Returns whether the step does nothing but wait for the steps before it.
bool IsBarrier(const Step& step) { return step.kind() == Step::KIND_WAIT && !step.has_duration(); }

bool EndsStage(const Step& step) {
  return step.kind() == Step::KIND_COMMIT || step.kind() == Step::KIND_SETTLE;
}

bool Retires(const Step& step) {
  return step.kind() == Step::KIND_UNROUTE || step.kind() == Step::KIND_STOP ||
         step.kind() == Step::KIND_REMOVE;
}

}  // namespace

std::string LabelOf(const Step& step) {
  const v1::Replica& replica = step.replica();
  if (replica.role() == v1::Replica::ROLE_JOB) return Printable(replica.service());
  if (replica.pre_start_step() != 0) {
    return Printable(absl::StrCat(replica.service(), "/", replica.slot(), " pre_start ",
                                  replica.pre_start_step()));
  }
  if (step.has_replica()) return Printable(ReplicaLabel(replica));
  if (step.has_files()) return Printable(step.files().path());
  if (step.kind() == Step::KIND_WAIT) return "delay";
  if (EndsStage(step)) return step.kind() == Step::KIND_COMMIT ? "rollout" : "undo";
  return Printable(step.image().substr(0, step.image().find('@')));
}

std::string FormatUndo(uint64_t revision, const v1::Leg& stage, const Style& style) {
  return absl::StrCat(style.Paint(Color::kYellow, absl::StrCat("Undoing revision ", revision)),
                      stage.cause().empty() ? "" : ": ", style.Show(stage.cause()), "\n");
}

ProgressBoard::ProgressBoard(v1::Leg stage, Style style)
    : stage_(std::move(stage)), style_(style), progress_(stage_.steps_size()) {
  std::map<std::string, size_t> indexes;
  for (int i = 0; i < stage_.steps_size(); ++i) {
    const Step& step = stage_.steps(i);
    if (EndsStage(step) || IsBarrier(step)) continue;
    const std::string label = LabelOf(step);
    const auto [entry, added] =
        indexes.emplace(step.has_replica() ? label : absl::StrCat(" ", i), rows_.size());
    if (added) rows_.push_back({.label = label});
    rows_[entry->second].steps.push_back(i);
    label_width_ = std::max(label_width_, Width(label));
  }
}

std::optional<int> ProgressBoard::IndexOf(const StepProgress& progress) const {
  if (progress.step() < stage_.first_step()) return std::nullopt;
  const uint32_t index = progress.step() - stage_.first_step();
  return index < progress_.size() ? std::optional(static_cast<int>(index)) : std::nullopt;
}

std::optional<std::string> ProgressBoard::Apply(const StepProgress& progress) {
  const std::optional<int> index = IndexOf(progress);
  if (!index) return std::nullopt;
  const bool repeated = progress_[*index].state() == progress.state() &&
                        progress_[*index].detail() == progress.detail();
  progress_[*index] = progress;
  const Step& step = stage_.steps(*index);
  if (repeated || IsBarrier(step) ||
      (progress.state() == StepProgress::STATE_RUNNING && !IsSlow(step) &&
       progress.detail().empty())) {
    return std::nullopt;
  }
  return absl::StrCat(LabelOf(step), ": ", Describe(*index));
}

bool ProgressBoard::IsIgnoredFailure(const StepProgress& progress) const {
  const std::optional<int> index = IndexOf(progress);
  return index && progress.state() == StepProgress::STATE_FAILED &&
         stage_.steps(*index).on_failure() == Step::ON_FAILURE_CONTINUE;
}

std::string ProgressBoard::Describe(int step) const {
  const Step& planned = stage_.steps(step);
  const StepProgress& progress = progress_[step];
  const Verb verb = VerbOf(planned);
  const bool dropped = progress.state() == StepProgress::STATE_DROPPED ||
                       (ended_ && progress.state() == StepProgress::STATE_RUNNING);
  std::string text =
      absl::StrCat(dropped ? "gave up " : "",
                   progress.state() == StepProgress::STATE_DONE ? verb.done : verb.running);
  if (planned.machine_absent() && Retires(planned) &&
      progress.state() == StepProgress::STATE_DONE) {
    return style_.Show(absl::StrCat("revision ", planned.replica().revision(), " on ",
                                    planned.machine(), " will be ", verb.done,
                                    " when that machine returns"));
  }
  if (planned.kind() == Step::KIND_WAIT) {
    return absl::StrCat(text, " ", absl::FormatDuration(FromProto(planned.duration())),
                        planned.reason().empty() ? "" : ": ", style_.Show(planned.reason()));
  }
  // In an undo, the revision that starts matters as much as the one that stops.
  if (Retires(planned) || (stage_.undo() && planned.has_replica())) {
    absl::StrAppend(&text, Retires(planned) ? " revision " : " at revision ",
                    planned.replica().revision());
  }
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
  if (counts[StepProgress::STATE_RUNNING] > 0 && !ended_) return RowState::kRunning;
  return counts[StepProgress::STATE_DONE] == row.steps.size() ? RowState::kDone
                                                              : RowState::kWaiting;
}

std::optional<int> ProgressBoard::RepresentativeStep(const Row& row) const {
  const auto rank = [&](int step) {
    if (progress_[step].state() == StepProgress::STATE_FAILED) return 4;
    if (progress_[step].state() == StepProgress::STATE_RUNNING) return 3;
    if (progress_[step].state() == StepProgress::STATE_DROPPED) return 3;
    if (progress_[step].state() != StepProgress::STATE_DONE) return 0;
    // When no step runs, the start of the new replica matters more than the end of the old one.
    const Step::Kind kind = stage_.steps(step).kind();
    return kind == Step::KIND_START || kind == Step::KIND_RUN_JOB ? 2 : 1;
  };
  const int latest_best = *std::max_element(row.steps.rbegin(), row.steps.rend(),
                                            [&](int a, int b) { return rank(a) < rank(b); });
  return rank(latest_best) == 0 ? std::nullopt : std::optional(latest_best);
}

std::string ProgressBoard::DrawRow(const Row& row, size_t columns, size_t frame) const {
  if (columns < 2) return "";
  const std::optional<int> step = RepresentativeStep(row);
  const size_t label_width = std::min(label_width_, columns / 2);
  const std::string text =
      Truncate(absl::StrCat(PadRight(Truncate(row.label, label_width), label_width + 2),
                            step     ? Describe(*step)
                            : ended_ ? "not begun"
                                     : "waiting"),
               columns - 2);
  switch (StateOf(row)) {
    case RowState::kFailed:
      return style_.Paint(Color::kRed, "✗ " + text);
    case RowState::kRunning:
      return style_.Paint(Color::kYellow, SpinnerAt(frame)) + " " + text;
    case RowState::kDone:
      return style_.Paint(Color::kGreen, "✓") + " " + text;
    case RowState::kWaiting:
      break;
  }
  return style_.Paint(Color::kDim, "· " + text);
}

std::vector<std::string> ProgressBoard::Draw(uint64_t revision, ScreenSize screen,
                                             size_t frame) const {
  // Writing to the last column, or on the last row, would move the lines that are redrawn.
  const size_t columns = std::max<size_t>(screen.columns, 1) - 1;
  const size_t room = std::max<size_t>(screen.rows, 2) - 2;

  std::vector<RowState> states;
  for (const Row& row : rows_) states.push_back(StateOf(row));
  std::vector<size_t> shown(rows_.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, [&](size_t a, size_t b) { return states[a] < states[b]; });
  shown.resize(std::min(shown.size(), room));
  std::sort(shown.begin(), shown.end());

  const size_t hidden = rows_.size() - shown.size();
  const std::string heading =
      absl::StrCat(stage_.undo() ? "Going back" : absl::StrCat("Rolling out revision ", revision),
                   "  ", std::ranges::count(states, RowState::kDone), "/", rows_.size(),
                   hidden == 0 ? "" : absl::StrCat(" (", hidden, " not shown)"));
  std::vector<std::string> lines = {style_.Paint(Color::kBold, Truncate(heading, columns))};
  for (const size_t index : shown) lines.push_back(DrawRow(rows_[index], columns, frame));
  return lines;
}

}  // namespace uc::cli
