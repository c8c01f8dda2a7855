#include "machine/rollout/rollout.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc {
namespace {

using Progress = v1::StepProgress;

bool LoadsEngine(v1::Step::Kind kind) {
  return kind == v1::Step::KIND_FETCH_IMAGE || kind == v1::Step::KIND_START ||
         kind == v1::Step::KIND_STOP || kind == v1::Step::KIND_REMOVE;
}

Progress MakeProgress(uint32_t step, Progress::State state) {
  Progress progress;
  progress.set_step(step);
  progress.set_state(state);
  return progress;
}

}  // namespace

Rollout::Rollout(const std::vector<v1::Step>& steps, const std::vector<v1::StepProgress>& journal)
    : nodes_(steps.size()) {
  std::set<uint32_t> done;
  std::set<uint32_t> running;
  for (const Progress& progress : journal) {
    if (progress.state() == Progress::STATE_DONE) done.insert(progress.step());
    if (progress.state() == Progress::STATE_RUNNING) running.insert(progress.step());
    if (progress.state() == Progress::STATE_FAILED && !failure_) {
      failure_ = {.step = progress.step(), .status = absl::UnknownError(progress.detail())};
    }
  }
  for (uint32_t index = 0; index < steps.size(); ++index) {
    if (done.contains(index)) continue;
    Node& node = nodes_[index];
    node.kind = steps[index].kind();
    if (LoadsEngine(node.kind)) node.engine = steps[index].machine_id();
    for (const uint32_t earlier : steps[index].after()) {
      UC_CHECK(earlier < index);
      if (done.contains(earlier)) continue;
      nodes_[earlier].dependants.push_back(index);
      ++node.waiting_for;
    }
    if (node.waiting_for == 0) (running.contains(index) ? inherited_ : ready_).insert(index);
  }
}

std::vector<Rollout::Command> Rollout::Handle(const Event& event, absl::Time now) {
  std::vector<Command> commands;
  if (ended_) return commands;
  if (const auto* ended = std::get_if<StepEnded>(&event)) OnStepEnded(*ended, now, commands);
  while (NextTick() <= now) commands.emplace_back(Run{retries_.extract(retries_.begin()).mapped()});
  // After a failure nothing new begins, but what has begun is seen to its end.
  Launch(inherited_, now, commands);
  if (!failure_) Launch(ready_, now, commands);
  if (open_ == 0) {
    ended_ = true;
    commands.emplace_back(End{failure_});
  }
  return commands;
}

absl::Time Rollout::NextTick() const {
  return retries_.empty() ? absl::InfiniteFuture() : retries_.begin()->first;
}

void Rollout::OnStepEnded(const StepEnded& ended, absl::Time now, std::vector<Command>& commands) {
  Node& node = nodes_.at(ended.step);
  // The commit stands whatever happens to a removal: its machine tidies up by itself.
  const bool optional = node.kind == v1::Step::KIND_REMOVE;
  if (IsTransient(ended.status) && !optional) {
    node.give_up_at = std::min(node.give_up_at, now + kRetryPeriod);
    if (now < node.give_up_at) {
      retries_.emplace(now + absl::Milliseconds(100) * std::min(++node.attempts, 10), ended.step);
      return;
    }
  }
  --open_;
  --engine_load_[node.engine];
  const bool done = ended.status.ok() || optional;
  Progress progress =
      MakeProgress(ended.step, done ? Progress::STATE_DONE : Progress::STATE_FAILED);
  progress.set_detail(ValidUtf8(ended.status.ok() ? ended.detail
                                                  : absl::StrCat(optional ? "left for later: " : "",
                                                                 ended.status.message())));
  *progress.mutable_took() = ToProto(now - node.began);
  commands.emplace_back(Record{progress});
  if (done) {
    Release(ended.step);
  } else if (!failure_) {
    failure_ = ended;
  }
}

void Rollout::Release(uint32_t step) {
  for (const uint32_t dependant : nodes_[step].dependants) {
    if (--nodes_[dependant].waiting_for == 0) ready_.insert(dependant);
  }
}

void Rollout::Launch(std::set<uint32_t>& steps, absl::Time now, std::vector<Command>& commands) {
  std::erase_if(steps, [&](uint32_t step) {
    Node& node = nodes_[step];
    int& load = engine_load_[node.engine];
    if (!node.engine.empty() && load >= kEngineStepsPerMachine) return false;
    ++load;
    ++open_;
    node.began = now;
    commands.emplace_back(Record{MakeProgress(step, Progress::STATE_RUNNING)});
    commands.emplace_back(Run{step});
    return true;
  });
}

}  // namespace uc
