#include "machine/deploy/rollout/steering.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/rollout/journal.h"
#include "proto/convert.h"

namespace uc::rollout {
namespace {

using Outcome = v1::Outcome;

// Marks the jobs that have begun and not succeeded as done, so that no later stage runs them.
void SkipJobs(Journal& journal) {
  for (const auto& [index, progress] : journal.progress) {
    const v1::Step& step = journal.steps.at(index);
    if (step.kind() == v1::Step::KIND_RUN_JOB && progress.state() != v1::StepProgress::STATE_DONE)
      plan::RecordJobDone(step.replica(), *journal.record.mutable_jobs_done());
  }
}

// Returns a guard that holds while the record is as in `view`.
store::Transaction::Guard RecordGuard(const store::ClusterView& view,
                                      const v1::RolloutRecord& record) {
  const store::Key key =
      store::keys::kRollouts + store::keys::RevisionId(record.project(), record.revision());
  return {key, store::Transaction::Guard::kChangedAt, view.ModRevision(key)};
}

}  // namespace

absl::StatusOr<const v1::RolloutRecord*> FindRollout(const store::ClusterView& view,
                                                     const v1::RolloutName& name) {
  const v1::RolloutRecord* last = view.LastRollout(name.project());
  if (last == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("the project ", name.project(), " has had no rollout; see: uc rollout ls"));
  }
  if (name.revision() == 0) return last;
  if (const auto* record =
          view.rollouts.Find(store::keys::RevisionId(name.project(), name.revision())))
    return record;
  return absl::NotFoundError(
      absl::StrCat("revision ", name.revision(), " of ", name.project(),
                   name.revision() < last->revision() ? " is no longer kept" : " does not exist"));
}

v1::RolloutInfo DescribeRollout(const store::ClusterView& view, const v1::RolloutRecord& record) {
  v1::RolloutInfo info;
  info.set_project(record.project());
  info.set_revision(record.revision());
  info.set_state(record.undo() ? v1::RolloutInfo::STATE_UNDOING : v1::RolloutInfo::STATE_RUNNING);
  *info.mutable_services() = record.services();
  *info.mutable_started_at() = record.started_at();
  info.set_latest(view.LastRollout(record.project()) == &record);
  info.set_undo(record.undo());
  *info.mutable_author() = record.author();
  info.set_relocation(record.relocation().purpose());
  if (record.finished()) {
    info.set_state(v1::RolloutInfo::STATE_ENDED);
    *info.mutable_outcome() = record.outcome();
    if (record.has_ended_at()) *info.mutable_ended_at() = record.ended_at();
  } else if (const v1::LeaseHolder* holder = view.locks.Find(record.project())) {
    info.set_leader(view.MachineName(holder->machine_id()));
  }
  if (!info.latest()) return info;
  info.set_steps(record.end_step() - record.first_step());
  for (const auto& [id, row] :
       view.progress.Under(store::keys::RevisionId(record.project(), record.revision()) + "/")) {
    if (row.value.step() >= record.first_step() &&
        row.value.state() == v1::StepProgress::STATE_DONE) {
      info.set_steps_done(info.steps_done() + 1);
    }
  }
  return info;
}

v1::ListRolloutsResponse ListRollouts(const store::ClusterView& view, const std::string& project) {
  v1::ListRolloutsResponse response;
  for (const auto& [id, row] : view.rollouts.Under(project.empty() ? "" : project + "/")) {
    *response.add_rollouts() = DescribeRollout(view, row.value);
  }
  return response;
}

absl::StatusOr<v1::GetRolloutResponse> GetRollout(const store::ClusterView& view,
                                                  const v1::RolloutName& name) {
  UC_ASSIGN_OR_RETURN(const v1::RolloutRecord* record, FindRollout(view, name));
  v1::GetRolloutResponse response;
  *response.mutable_rollout() = DescribeRollout(view, *record);
  const Journal journal = ReadJournal(view, *record);
  if (journal.steps.empty()) return response;
  *response.mutable_leg() = journal.LatestStage();
  for (const auto& [index, progress] : journal.progress) {
    if (index >= record->first_step()) *response.add_progress() = progress;
  }
  return response;
}

absl::StatusOr<SteerMethod> ChooseSteerMethod(const store::ClusterView& view,
                                              const v1::RolloutRecord& record, SteerAction action) {
  const std::string subject =
      absl::StrCat("revision ", record.revision(), " of ", record.project());
  const v1::RolloutRecord& last = *view.LastRollout(record.project());
  const Outcome::Result result = record.outcome().result();
  if (result == Outcome::RESULT_COMMITTED) {
    return absl::FailedPreconditionError(
        subject + " is committed" +
        (action == SteerAction::kCancel
             ? "; to go back: uc rollback --project-name " + record.project()
             : ""));
  }
  if (&last != &record) {
    return absl::FailedPreconditionError(
        absl::StrCat(subject, " has been followed by revision ", last.revision(),
                     "; a deploy of its services settles what it left: uc deploy"));
  }
  if (result == Outcome::RESULT_PAUSED) return SteerMethod::kReopen;
  if (action == SteerAction::kCancel) {
    return record.undo() || record.finished() ? SteerMethod::kNothing : SteerMethod::kRequestCancel;
  }
  if (!record.finished()) return SteerMethod::kNothing;
  return absl::FailedPreconditionError(subject +
                                       " is over, and left nothing; to try again: uc deploy");
}

store::Transaction CancelWrite(const store::ClusterView& view, const store::Codec& codec,
                               const v1::RolloutRecord& record) {
  v1::CancelRequest request;
  request.set_revision(record.revision());
  return {.guards = {RecordGuard(view, record)},
          .puts = {codec.Put(store::keys::kCancels + record.project(), request)}};
}

absl::StatusOr<store::Transaction> ReopenWrite(const store::ClusterView& view,
                                               const ClusterSnapshot& snapshot,
                                               const store::Codec& codec,
                                               const v1::RolloutRecord& record, SteerAction action,
                                               const v1::SteerRolloutRequest& request,
                                               absl::Time now) {
  Journal journal = ReadJournal(view, record);
  v1::RolloutRecord& next = journal.record;
  // A later deploy may have deleted the steps in preparing its admission, and then not been
  // admitted.
  if (journal.steps.size() != record.end_step()) {
    return absl::FailedPreconditionError("the rollout's steps are no longer kept; run: uc deploy");
  }
  if (!next.has_cause()) next.mutable_cause()->set_failure(record.outcome().failure());
  next.clear_outcome();
  next.clear_ended_at();
  next.clear_losses();
  next.set_finished(false);
  next.set_needs_stage(true);
  next.set_undo(record.undo() || action == SteerAction::kCancel || record.has_relocation());
  next.mutable_released()->MergeFrom(request.release());
  if (!next.undo()) {
    next.clear_cause();
    next.clear_failed_replica();
    if (next.has_timeout()) *next.mutable_deadline() = ToProto(now + FromProto(next.timeout()));
    if (request.skip_job()) SkipJobs(journal);
    UC_RETURN_IF_ERROR(
        plan::PlanResumption(ContextOf(journal, view), Observe(view, snapshot, next.project()))
            .status());
  }
  return store::Transaction{.guards = {RecordGuard(view, record)},
                            .puts = {codec.Put(store::keys::kRollouts + journal.Id(), next)},
                            .deletes = {{store::keys::kCancels + next.project()}}};
}

}  // namespace uc::rollout
