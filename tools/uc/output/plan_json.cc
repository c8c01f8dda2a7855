#include "tools/uc/output/plan_json.h"

#include <cstdint>
#include <map>

#include "resolver/port_syntax.h"
#include "tools/uc/output/rollout_view.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

Json ReplicaChangeJson(const v1::ReplicaChange& change) {
  return {{"action", EnumWord(change.action())},
          {"slot", change.slot()},
          {"machine", change.machine()},
          {"reason", change.reason()},
          {"stop_first", change.stop_first()}};
}

Json ServiceChangeJson(const v1::ServiceChange& change) {
  return {{"service", change.service()},
          {"action", EnumWord(change.action())},
          {"image", change.image()},
          {"mode", EnumWord(change.mode())},
          {"replicas", change.replicas()},
          {"ports", ArrayOf(change.ports(), FormatPort)},
          {"urls", UrlsJson(change.ports())},
          {"fields", ArrayOf(change.fields(), FieldChangeJson)},
          {"replica_changes", ArrayOf(change.replica_changes(), ReplicaChangeJson)}};
}

Json StepJson(const v1::Step& step) {
  return {{"kind", EnumWord(step.kind())},
          {"after", ArrayOf(step.after())},
          {"after_started", ArrayOf(step.after_started())},
          {"machine", step.machine()},
          {"replica", step.replica().name()},
          {"image", step.has_replica() ? step.replica().image() : step.image()},
          {"reason", step.reason()}};
}

Json NoticeJson(const v1::Notice& notice) {
  return {{"level", EnumWord(notice.level())},
          {"service", notice.service()},
          {"message", notice.message()}};
}

Json OutcomeJson(const v1::Outcome& outcome) {
  return {{"result", EnumWord(outcome.result())}, {"revision", outcome.revision()},
          {"failure", outcome.failure()},         {"output", outcome.output()},
          {"standing", outcome.standing()},       {"next", outcome.next()},
          {"held", ArrayOf(outcome.held())}};
}

}  // namespace

Json PlanJson(const v1::Plan& plan, const std::optional<v1::Outcome>& outcome) {
  return {{"project", plan.project()},
          {"revision", plan.revision()},
          {"hash", plan.hash()},
          {"services", ArrayOf(plan.services(), ServiceChangeJson)},
          {"steps", ArrayOf(plan.steps(), StepJson)},
          {"notices", ArrayOf(plan.notices(), NoticeJson)},
          {"outcome", outcome ? OutcomeJson(*outcome) : Json()}};
}

Json FieldChangeJson(const v1::FieldChange& change) {
  return {{"field", change.field()}, {"before", change.before()}, {"after", change.after()}};
}

Json RolloutInfoJson(const v1::RolloutInfo& rollout) {
  const bool ended = rollout.state() == v1::RolloutInfo::STATE_ENDED;
  return {{"project", rollout.project()},
          {"revision", rollout.revision()},
          {"state", RolloutState(rollout)},
          {"latest", rollout.latest()},
          {"undo", rollout.undo()},
          {"relocation", RelocationWord(rollout)},
          {"services", ArrayOf(rollout.services())},
          {"leader", rollout.leader()},
          {"started_at", TimeJson(rollout.started_at())},
          {"ended_at", ended ? TimeJson(rollout.ended_at()) : Json()},
          {"steps_total", rollout.steps()},
          {"steps_done", rollout.steps_done()},
          {"outcome", ended ? OutcomeJson(rollout.outcome()) : Json()}};
}

Json RolloutJson(const v1::GetRolloutResponse& found) {
  std::map<uint32_t, v1::StepProgress> progress;
  for (const v1::StepProgress& one : found.progress()) progress[one.step()] = one;
  uint32_t index = found.leg().first_step();
  Json rollout = RolloutInfoJson(found.rollout());
  rollout["cause"] = found.leg().cause();
  rollout["steps"] = ArrayOf(found.leg().steps(), [&](const v1::Step& planned) {
    const v1::StepProgress& one = progress[index];
    Json step = StepJson(planned);
    step["index"] = index++;
    step["state"] =
        one.state() == v1::StepProgress::STATE_UNSPECIFIED ? "waiting" : EnumWord(one.state());
    step["detail"] = one.detail();
    return step;
  });
  return rollout;
}

}  // namespace uc::cli
