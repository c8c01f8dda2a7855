#include "tools/uc/output/rollout_view.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "proto/convert.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/output/progress_board.h"
#include "tools/uc/output/table.h"

namespace uc::cli {
namespace {

using v1::RolloutInfo;

bool HasEnded(const RolloutInfo& rollout) { return rollout.state() == RolloutInfo::STATE_ENDED; }

// Returns whether the rollout is paused, but a later one has taken its place.
bool IsSuperseded(const RolloutInfo& rollout) {
  return !rollout.latest() && rollout.outcome().result() == v1::Outcome::RESULT_PAUSED;
}

std::string DescribeState(const RolloutInfo& rollout) {
  const std::string state = absl::StrReplaceAll(RolloutState(rollout), {{"_", " "}});
  if (IsSuperseded(rollout)) return state + " (superseded)";
  if (HasEnded(rollout) || rollout.steps() == 0) return state;
  return absl::StrCat(state, " (", rollout.steps_done(), "/", rollout.steps(), " steps)");
}

std::string Services(const RolloutInfo& rollout) {
  const std::string purpose = RelocationWord(rollout);
  return absl::StrJoin(rollout.services(), ", ") + (purpose.empty() ? "" : " (" + purpose + ")");
}

std::string Started(const RolloutInfo& rollout, absl::Time now) {
  return rollout.has_started_at() ? FormatAge(rollout.started_at(), now) : "";
}

std::string Took(const RolloutInfo& rollout) {
  if (!HasEnded(rollout) || !rollout.has_started_at() || !rollout.has_ended_at()) return "";
  return FormatElapsed(FromProto(rollout.ended_at()) - FromProto(rollout.started_at()));
}

std::string FormatStage(const v1::GetRolloutResponse& found, const Style& style) {
  if (found.leg().steps().empty()) return "";
  const uint64_t revision = found.rollout().revision();
  ProgressBoard board(found.leg(), style);
  for (const v1::StepProgress& progress : found.progress()) board.Apply(progress);
  if (HasEnded(found.rollout())) board.End();
  constexpr size_t kAny = std::numeric_limits<size_t>::max();
  return absl::StrCat("\n", found.leg().undo() ? FormatUndo(revision, found.leg(), style) : "",
                      absl::StrJoin(board.Draw(revision, {kAny, kAny}, 0), "\n"), "\n");
}

}  // namespace

std::string RelocationWord(const RolloutInfo& rollout) {
  if (rollout.relocation() == v1::Relocation::PURPOSE_UNSPECIFIED) return "";
  return EnumWord(rollout.relocation());
}

std::string RolloutState(const RolloutInfo& rollout) {
  return HasEnded(rollout) ? EnumWord(rollout.outcome().result()) : EnumWord(rollout.state());
}

std::string FormatRollouts(const std::vector<RolloutInfo>& rollouts, absl::Time now,
                           const Style& style) {
  Table rows = {{"PROJECT", "REVISION", "STATE", "STARTED", "TOOK", "LEADER", "SERVICES"}};
  for (const RolloutInfo& rollout : rollouts) {
    rows.push_back({rollout.project(), absl::StrCat(rollout.revision()), DescribeState(rollout),
                    Started(rollout, now), Took(rollout), rollout.leader(), Services(rollout)});
  }
  return FormatTable(rows, style);
}

std::string FormatRollout(const v1::GetRolloutResponse& found, absl::Time now, const Style& style) {
  const RolloutInfo& rollout = found.rollout();
  std::string text = absl::StrCat(RelocationWord(rollout).empty() ? "Revision " : "Rollout ",
                                  rollout.revision(), " of ", Printable(rollout.project()), ": ",
                                  style.Paint(Color::kBold, DescribeState(rollout)), "\n");
  for (const auto& [name, value] :
       {std::pair("Services", Services(rollout)), std::pair("Started", Started(rollout, now)),
        std::pair("Took", Took(rollout)), std::pair("Leader", rollout.leader())}) {
    if (!value.empty()) absl::StrAppend(&text, "  ", PadRight(name, 10), Printable(value), "\n");
  }
  text += FormatStage(found, style);
  v1::Outcome outcome = rollout.outcome();
  if (!HasEnded(rollout) || outcome.result() == v1::Outcome::RESULT_COMMITTED) return text;
  if (!rollout.latest()) outcome.clear_next();
  return absl::StrCat(text, "\n", FormatFailure(outcome, style));
}

}  // namespace uc::cli
