#include "machine/deploy/rollout/patience.h"

#include <algorithm>

#include "proto/convert.h"

namespace uc::rollout {
namespace {

bool BringsUp(const v1::Step& step) {
  return step.replica().role() != v1::Replica::ROLE_HOOK &&
         (step.kind() == v1::Step::KIND_START || step.kind() == v1::Step::KIND_MONITOR ||
          step.kind() == v1::Step::KIND_CHECK || step.kind() == v1::Step::KIND_RUN_JOB);
}

}  // namespace

absl::Duration Patience::LimitOf(const v1::CommandResult::Pending& pending) {
  return pending.failing() ? kLimit : std::max(kLimit, FromProto(pending.allowance()));
}

Patience::Patience(const v1::Leg& stage) {
  uint32_t index = stage.first_step();
  for (const v1::Step& step : stage.steps()) {
    const v1::Replica& replica = step.replica();
    const uint32_t number = index++;
    if (replica.name().empty()) continue;
    subjects_[number] = {.replica = replica.name(), .brings_up = BringsUp(step)};
    replicas_[replica.name()].service = replica.service();
    std::set<std::string>& dependencies = dependencies_[replica.service()];
    for (const uint32_t earlier : step.after_started())
      dependencies.insert(
          stage.steps(static_cast<int>(earlier - stage.first_step())).replica().service());
    for (const auto& join : replica.joins()) dependencies.insert(join.service());
  }
}

void Patience::OnBegun(uint32_t step, absl::Time now) {
  const auto subject = subjects_.find(step);
  if (subject == subjects_.end()) return;
  began_[step] = now;
  ++replicas_.at(subject->second.replica).open_steps;
}

void Patience::OnEnded(uint32_t step, bool unprobed, absl::Time now) {
  const auto subject = subjects_.find(step);
  if (subject == subjects_.end()) return;
  Watched& watched = replicas_.at(subject->second.replica);
  watched.open_steps -= static_cast<int>(began_.erase(step));
  if (!subject->second.brings_up) return;
  watched.failing = false;
  watched.ended_at = now;
  watched.unprobed = unprobed;
}

bool Patience::GivesUp(uint32_t step, const v1::CommandResult::Pending& pending, absl::Time now) {
  const std::string& replica = subjects_.at(step).replica;
  Watched& own = replicas_.at(replica);
  own.failing = pending.failing();
  const std::set<std::string>& dependencies = dependencies_.at(own.service);
  bool has_help = false;
  for (auto& [name, other] : replicas_) {
    other.ended_at = std::min(other.ended_at, now);
    if (name == replica || other.failing) continue;
    const bool recent = other.open_steps > 0 || now < other.ended_at + kGrace;
    // A dependency has its own limit, which its health check may have made longer.
    if (recent && dependencies.contains(other.service)) return false;
    has_help = has_help || recent || (other.unprobed && now < other.ended_at + kLimit);
  }
  return (pending.failing() && !has_help) || now >= began_.at(step) + LimitOf(pending);
}

}  // namespace uc::rollout
