#include "machine/deploy/rollout/rollout.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/joins.h"

namespace uc::rollout {
namespace {

using Progress = v1::StepProgress;
using Step = v1::Step;

// The start of a joiner does not count, because the starts of owners may be waiting for it.
bool LoadsEngine(const Step& step) {
  const Step::Kind kind = step.kind();
  if (kind == Step::KIND_START && JoinsNetwork(step.replica())) return false;
  return kind == Step::KIND_FETCH_IMAGE || kind == Step::KIND_START || kind == Step::KIND_STOP ||
         kind == Step::KIND_REMOVE;
}

bool IsCommitOrSettle(Step::Kind kind) {
  return kind == Step::KIND_COMMIT || kind == Step::KIND_SETTLE;
}

// A port that is new, or a snippet, may fail on some machine, where the old replica must then go on
// serving.
bool CanSwitch(const v1::Replica& old, const v1::Replica& next) {
  const auto same = [](const v1::PortSpec& a, const v1::PortSpec& b) {
    return a.mode() != v1::PortSpec::MODE_SNIPPET && a.SerializeAsString() == b.SerializeAsString();
  };
  return old.service() == next.service() && old.slot() == next.slot() &&
         std::ranges::equal(old.ports(), next.ports(), same);
}

// Describes a step's error as a phrase that follows the name of its replica, or of its machine.
std::string DescribeError(const Step& step, const absl::Status& status) {
  const auto because = [&](absl::string_view what) {
    return absl::StrCat(what, ": ", status.message());
  };
  if (step.kind() == Step::KIND_FETCH_IMAGE)
    return because((absl::IsUnknown(status) ? "will not start " : "could not get ") + step.image());
  if (step.kind() == Step::KIND_FETCH_FILES) return because("could not get " + step.files().path());
  if (absl::IsUnknown(status)) return std::string(status.message());
  switch (step.kind()) {
    case Step::KIND_START:
      return because("could not be started");
    case Step::KIND_MONITOR:
    case Step::KIND_CHECK:
      return because("could not be watched");
    case Step::KIND_RUN_JOB:
      return because("may or may not have run");
    case Step::KIND_STOP:
      return because("could not be stopped");
    default:
      return because("could not have its routes changed");
  }
}

}  // namespace

Rollout::Rollout(v1::Leg stage, const std::map<uint32_t, v1::StepProgress>& journal,
                 Verdict decided, bool unattended)
    : stage_(std::move(stage)),
      unattended_(unattended),
      patience_(stage_),
      nodes_(stage_.steps_size()),
      verdict_(decided) {
  const auto state_of = [&](uint32_t step) {
    const auto found = journal.find(step);
    return found == journal.end() ? Progress::STATE_UNSPECIFIED : found->second.state();
  };
  PairSwitches();
  for (uint32_t step = stage_.first_step(); Offset(step) < stage_.steps_size(); ++step) {
    const Progress::State state = state_of(step);
    if (state != Progress::STATE_UNSPECIFIED && IsCommitOrSettle(StepAt(step).kind()))
      commit_begun_ = true;
    if (state == Progress::STATE_RUNNING) inherited_.insert(step);
    if (state == Progress::STATE_DROPPED || state == Progress::STATE_FAILED)
      given_up_.insert(StepAt(step).replica().name());
    if (state == Progress::STATE_DROPPED) verdict_ = std::max(verdict_, Verdict::kReplan);
    if (state == Progress::STATE_FAILED && !(unattended_ && UnblocksDependants(step, state)))
      verdict_ = std::max(verdict_, Verdict::kPause);
    // The journal does not say when a step ended, so its replica may still be setting up.
    if (state == Progress::STATE_DONE) patience_.OnEnded(step, true, absl::InfiniteFuture());
    if (state != Progress::STATE_UNSPECIFIED) continue;
    const auto await = [&](uint32_t earlier, std::vector<uint32_t> Node::*list) {
      UC_CHECK(earlier >= stage_.first_step() && earlier < step);
      if (UnblocksDependants(earlier, state_of(earlier))) return;
      (NodeAt(earlier).*list).push_back(step);
      ++NodeAt(step).waiting_for;
    };
    for (const uint32_t earlier : StepAt(step).after()) {
      const std::optional<uint32_t> other_half = NodeAt(earlier).switches;
      await(earlier, other_half == step ? &Node::start_dependants : &Node::dependants);
      // What follows a switch waits for both its halves.
      if (other_half && *other_half < earlier) await(*other_half, &Node::dependants);
    }
    for (const uint32_t earlier : StepAt(step).after_started())
      await(earlier, &Node::start_dependants);
    if (NodeAt(step).waiting_for == 0) ready_.insert(step);
  }
  for (const uint32_t step : inherited_) {
    if (StepAt(step).kind() == Step::KIND_UNROUTE && AwaitsStreams(journal.at(step)))
      BeginAwaitingStreams(step);
  }
}

void Rollout::PairSwitches() {
  for (uint32_t step = stage_.first_step(); Offset(step) < stage_.steps_size(); ++step) {
    if (StepAt(step).kind() != Step::KIND_UNROUTE) continue;
    for (const uint32_t earlier : StepAt(step).after()) {
      if (StepAt(earlier).kind() != Step::KIND_ROUTE || NodeAt(earlier).switches ||
          !CanSwitch(StepAt(step).replica(), StepAt(earlier).replica()))
        continue;
      NodeAt(earlier).switches = step;
      NodeAt(step).switches = earlier;
      break;
    }
  }
}

std::vector<Rollout::Command> Rollout::Handle(const Event& event, absl::Time now) {
  if (ended_) return {};
  now_ = now;
  if (const auto* ended = std::get_if<StepEnded>(&event)) OnStepEnded(*ended);
  if (const auto* interrupt = std::get_if<Interrupt>(&event)) OnInterrupt(*interrupt);
  if (verdict_ == Verdict::kUndo) DropOpenSteps(/*jobs_too=*/interrupted_);
  while (NextTick() <= now) {
    const uint32_t step = timers_.extract(timers_.begin()).mapped();
    if (StepAt(step).kind() == Step::KIND_WAIT) {
      EndStep(step, Progress::STATE_DONE, "");
    } else {
      commands_.emplace_back(RunStep{step});
    }
  }
  BeginSteps(inherited_, /*journalled=*/true);
  if (verdict_ <= Verdict::kReplan || stage_.undo()) {
    BeginSteps(ready_, /*journalled=*/false);
  } else {
    rechecks_.clear();
  }
  if (open_.empty() && rechecks_.empty()) {
    ended_ = true;
    commands_.emplace_back(EndStage{verdict_});
  }
  return std::exchange(commands_, {});
}

absl::Time Rollout::NextTick() const {
  return timers_.empty() ? absl::InfiniteFuture() : timers_.begin()->first;
}

void Rollout::OnInterrupt(const Interrupt& interrupt) {
  if (commit_begun_ || stage_.undo()) return;
  interrupted_ = true;
  if (std::exchange(verdict_, Verdict::kUndo) != Verdict::kUndo)
    commands_.emplace_back(RecordDecision{.verdict = verdict_, .cause = interrupt.cause});
}

void Rollout::OnStepEnded(const StepEnded& ended) {
  // The stop follows a recheck whatever its result, because the routes are gone already.
  rechecks_.erase(ended.step);
  if (!open_.contains(ended.step)) return;
  const Step& step = StepAt(ended.step);
  if (ended.pending) return OnPending(ended, *ended.pending);
  if (ended.status.ok() && ended.still_open) return OnStillOpen(ended);
  if (ended.status.ok()) {
    if (step.kind() == Step::KIND_UNROUTE) NodeAt(ended.step).drained_at = now_;
    EndStep(ended.step, Progress::STATE_DONE, ended.detail, "", ended.unprobed);
    return;
  }
  // The commit stands whatever happens to a removal, and the machine later removes the container by
  // itself.
  if (step.kind() == Step::KIND_REMOVE) {
    EndStep(ended.step, Progress::STATE_DONE,
            absl::StrCat("left for later: ", ended.status.message()));
    return;
  }
  Node& node = NodeAt(ended.step);
  node.machine_lost = node.machine_lost || ended.machine_lost;
  const bool hung = absl::IsDeadlineExceeded(ended.status) && LoadsEngine(step) &&
                    now_ - node.began >= kHungAfter;
  if (IsTransient(ended.status) && !hung) {
    node.give_up_at = std::min(node.give_up_at, now_ + kRetryPeriod);
    if (now_ < node.give_up_at) {
      timers_.emplace(now_ + absl::Milliseconds(100) * std::min(++node.attempts, 10), ended.step);
      return;
    }
  }
  OnFailure(ended);
}

void Rollout::OnStillOpen(const StepEnded& ended) {
  const absl::Duration period = FromProto(StepAt(ended.step).duration());
  const std::string shown = absl::FormatDuration(period);
  if (NodeAt(ended.step).awaits_streams) {
    EndStep(ended.step, Progress::STATE_DONE, "requests were still open after " + shown);
  } else if (period <= kRequestTime) {
    EndStep(ended.step, Progress::STATE_DONE, ended.detail);
  } else {
    RecordRunning(ended.step, absl::StrCat("open requests and streams get up to ", shown));
    commands_.emplace_back(RunStep{ended.step});
    BeginAwaitingStreams(ended.step);
  }
}

void Rollout::OnPending(const StepEnded& ended, const v1::CommandResult::Pending& pending) {
  Node& node = NodeAt(ended.step);
  node.give_up_at = absl::InfiniteFuture();
  // The replica may be waiting for one that has yet to be started on the same machine.
  ReleaseEngine(ended.step);
  if (!ended.status.ok() && patience_.GivesUp(ended.step, pending, now_)) return OnFailure(ended);
  Unblock(std::exchange(node.start_dependants, {}));
  // Only what two reports in a row await is worth a write.
  if (std::exchange(node.awaited, ended.detail) == ended.detail &&
      std::exchange(node.awaited_in_journal, ended.detail) != ended.detail) {
    RecordRunning(ended.step, absl::StrCat(ended.detail, ", for up to ",
                                           absl::FormatDuration(Patience::LimitOf(pending))));
  }
  commands_.emplace_back(RunStep{ended.step});
}

void Rollout::RecordRunning(uint32_t step, const std::string& detail) {
  Progress progress;
  progress.set_step(step);
  progress.set_state(Progress::STATE_RUNNING);
  progress.set_detail(detail);
  commands_.emplace_back(RecordProgress{progress});
}

void Rollout::ReleaseEngine(uint32_t step) {
  if (std::exchange(NodeAt(step).loads_engine, false)) --engine_load_[StepAt(step).machine_id()];
}

void Rollout::Unblock(const std::vector<uint32_t>& steps) {
  for (const uint32_t step : steps) {
    if (--NodeAt(step).waiting_for == 0) ready_.insert(step);
  }
}

void Rollout::BeginAwaitingStreams(uint32_t unroute) {
  NodeAt(unroute).awaits_streams = true;
  if (!StepAt(unroute).no_wait()) return;
  for (const uint32_t stop : NodeAt(unroute).dependants) {
    std::erase_if(NodeAt(stop).dependants, [&](uint32_t next) {
      if (IsCommitOrSettle(StepAt(next).kind())) return false;
      if (--NodeAt(next).waiting_for == 0) ready_.insert(next);
      return true;
    });
  }
}

std::optional<absl::Duration> Rollout::RecheckTime(uint32_t step) const {
  const auto found = rechecks_.find(step);
  return found == rechecks_.end() ? std::nullopt : std::optional(found->second);
}

bool Rollout::AwaitsRecheck(const Step& stop) {
  for (const uint32_t earlier : stop.after()) {
    if (rechecks_.contains(earlier)) return true;
    Node& unroute = NodeAt(earlier);
    const std::optional<absl::Time> drained_at = std::exchange(unroute.drained_at, std::nullopt);
    // While one machine waited for a stream, the others had long since answered.
    if (!drained_at || (*drained_at == now_ && !unroute.awaits_streams)) continue;
    // With whole seconds, the rechecks of one service can share their calls.
    const absl::Duration left =
        absl::Trunc(unroute.began + FromProto(StepAt(earlier).duration()) - now_, absl::Seconds(1));
    if (left <= absl::ZeroDuration()) continue;
    rechecks_[earlier] = left;
    commands_.emplace_back(RunStep{earlier});
    return true;
  }
  return false;
}

void Rollout::OnFailure(const StepEnded& ended) {
  const Step& step = StepAt(ended.step);
  const std::string error = DescribeError(step, ended.status);
  const bool own = absl::IsUnknown(ended.status);
  // An unattended rollout runs only steps with `per_replica`, which may run again.
  const bool unknown = step.kind() == Step::KIND_RUN_JOB && !unattended_ && (ended.unknown || !own);
  if (own && step.on_failure() == Step::ON_FAILURE_CONTINUE) {
    EndStep(ended.step, stage_.undo() ? Progress::STATE_FAILED : Progress::STATE_DONE,
            error + "; going on", ended.output);
    if (stage_.undo() && !unattended_) verdict_ = Verdict::kPause;
    return;
  }
  if (!own && !unknown && NodeAt(ended.step).machine_lost) {
    EndStep(ended.step, Progress::STATE_DROPPED, error);
    verdict_ = std::max(verdict_, Verdict::kReplan);
    return;
  }
  const Progress failed = EndStep(ended.step, Progress::STATE_FAILED, error, ended.output);
  // The first failure decides the verdict. The exception is a job with an unknown result: nothing
  // is undone while a job may be half done.
  if (verdict_ > Verdict::kReplan && !unknown) return;
  const bool pause = stage_.undo() || unknown || step.on_failure() == Step::ON_FAILURE_PAUSE;
  verdict_ = pause ? Verdict::kPause : Verdict::kUndo;
  if (!stage_.undo())
    commands_.emplace_back(RecordDecision{verdict_, failed, "", unknown, ended.advice});
}

bool Rollout::UnblocksDependants(uint32_t step, Progress::State state) const {
  return state == Progress::STATE_DONE || (state == Progress::STATE_FAILED && stage_.undo() &&
                                           StepAt(step).on_failure() == Step::ON_FAILURE_CONTINUE);
}

void Rollout::DropOpenSteps(bool jobs_too) {
  std::set<uint32_t> steps = open_;
  steps.insert(inherited_.begin(), inherited_.end());
  for (const uint32_t step : steps) {
    if (StepAt(step).kind() != Step::KIND_RUN_JOB) EndStep(step, Progress::STATE_DROPPED, "");
  }
  // A job may be waiting for a new dependency that has not come up, and now never will.
  const auto is_down = [&](uint32_t start) {
    return given_up_.contains(StepAt(start).replica().name());
  };
  for (const uint32_t step : steps) {
    if (StepAt(step).kind() == Step::KIND_RUN_JOB &&
        (jobs_too || std::ranges::any_of(StepAt(step).after_started(), is_down)))
      EndStep(step, Progress::STATE_DROPPED, "");
  }
}

v1::StepProgress Rollout::EndStep(uint32_t step, Progress::State state, const std::string& detail,
                                  const std::string& output, bool unprobed) {
  Progress progress;
  progress.set_step(step);
  progress.set_state(state);
  progress.set_detail(ValidUtf8(detail));
  progress.set_output(output);
  if (state != Progress::STATE_DONE) given_up_.insert(StepAt(step).replica().name());
  if (open_.erase(step) > 0) {
    ReleaseEngine(step);
    patience_.OnEnded(step, unprobed, now_);
    *progress.mutable_took() = ToProto(now_ - NodeAt(step).began);
  }
  inherited_.erase(step);
  std::erase_if(timers_, [&](const auto& timer) { return timer.second == step; });
  commands_.emplace_back(RecordProgress{progress});
  if (!UnblocksDependants(step, state)) return progress;
  Unblock(NodeAt(step).dependants);
  Unblock(std::exchange(NodeAt(step).start_dependants, {}));
  return progress;
}

void Rollout::BeginSteps(std::set<uint32_t>& steps, bool journalled) {
  const auto begin = [&](uint32_t index) {
    const Step& step = StepAt(index);
    if (IsCommitOrSettle(step.kind()) && !journalled && verdict_ != Verdict::kNone) return false;
    if (LoadsEngine(step)) {
      int& load = engine_load_[step.machine_id()];
      if (load >= kEngineStepsPerMachine) return false;
      if (step.kind() == Step::KIND_STOP && !journalled && AwaitsRecheck(step)) return false;
      ++load;
      NodeAt(index).loads_engine = true;
    }
    open_.insert(index);
    NodeAt(index).began = now_;
    patience_.OnBegun(index, now_);
    commit_begun_ = commit_begun_ || IsCommitOrSettle(step.kind());
    if (!journalled) RecordRunning(index, "");
    // This adds a later step to `ready_`, which this loop or the next then reaches.
    if (step.kind() == Step::KIND_ROUTE) Unblock(std::exchange(NodeAt(index).start_dependants, {}));
    if (step.kind() == Step::KIND_WAIT) {
      timers_.emplace(now_ + FromProto(step.duration()), index);
    } else {
      commands_.emplace_back(RunStep{index});
    }
    return true;
  };
  for (auto step = steps.begin(); step != steps.end();)
    step = begin(*step) ? steps.erase(step) : std::next(step);
}

}  // namespace uc::rollout
