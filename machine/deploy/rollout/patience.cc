#include "machine/deploy/rollout/patience.h"

#include <algorithm>

#include "proto/convert.h"

namespace uc::rollout {
namespace {

// Returns whether the step waits for a container that others of the project may need.
bool BringsUp(const v1::Step& step) {
  return step.replica().role() != v1::Replica::ROLE_HOOK &&
         (step.kind() == v1::Step::KIND_START || step.kind() == v1::Step::KIND_MONITOR ||
          step.kind() == v1::Step::KIND_CHECK || step.kind() == v1::Step::KIND_RUN_JOB);
}

}  // namespace

absl::Duration Patience::LimitOf(const v1::CommandResult::Pending& pending) {
  return pending.failing() ? kLimit : std::max(kLimit, FromProto(pending.allowance()));
}

Patience::Patience(const v1::Leg& stage) : stage_(stage) {
  for (const v1::Step& step : stage.steps()) {
    for (const uint32_t earlier : step.after_started())
      dependencies_[step.replica().service()].insert(StepAt(earlier).replica().service());
  }
}

const v1::Step& Patience::StepAt(uint32_t step) const {
  return stage_.steps(static_cast<int>(step - stage_.first_step()));
}

void Patience::OnBegun(uint32_t step, absl::Time now) {
  const v1::Replica& replica = StepAt(step).replica();
  if (replica.name().empty()) return;
  began_[step] = now;
  Watched& watched = replicas_[replica.name()];
  watched.service = replica.service();
  ++watched.open_steps;
}

void Patience::OnEnded(uint32_t step, bool unprobed, absl::Time now) {
  const v1::Replica& replica = StepAt(step).replica();
  if (replica.name().empty()) return;
  Watched& watched = replicas_[replica.name()];
  watched.open_steps -= static_cast<int>(began_.erase(step));
  if (!BringsUp(StepAt(step))) return;
  watched.failing = false;
  watched.ended_at = now;
  watched.unprobed = unprobed;
}

bool Patience::GivesUp(uint32_t step, const v1::CommandResult::Pending& pending, absl::Time now) {
  const v1::Replica& replica = StepAt(step).replica();
  replicas_.at(replica.name()).failing = pending.failing();
  const std::set<std::string>& dependencies = dependencies_[replica.service()];
  bool has_help = false;
  for (auto& [name, other] : replicas_) {
    other.ended_at = std::min(other.ended_at, now);
    if (name == replica.name() || other.failing) continue;
    const bool recent = other.open_steps > 0 || now < other.ended_at + kGrace;
    // A dependency has its own limit, which its health check may have made longer.
    if (recent && dependencies.contains(other.service)) return false;
    has_help = has_help || recent || (other.unprobed && now < other.ended_at + kLimit);
  }
  return (pending.failing() && !has_help) || now >= began_.at(step) + LimitOf(pending);
}

}  // namespace uc::rollout
