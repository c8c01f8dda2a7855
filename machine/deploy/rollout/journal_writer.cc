#include "machine/deploy/rollout/journal_writer.h"

#include <algorithm>
#include <utility>

namespace uc::rollout {
namespace {

// Returns whether the start may run with nothing in the store but its replica's record. If a new
// leader does not know that it has begun, an undo simply removes the replica. That would not do for
// a replica with data, or one that runs again.
bool NeedsOnlyItsRecord(const v1::Step& start) {
  return start.kind() == v1::Step::KIND_START && start.volumes().empty() &&
         start.replica().life() == 0 && start.replica().joins().empty();
}

}  // namespace

void JournalWriter::Record(const Rollout::Command& command, const Rollout& stage,
                           const store::ClusterView& view, absl::Time now) {
  const auto* entry = std::get_if<Rollout::RecordProgress>(&command);
  const bool intent = entry == nullptr || IsIntent(entry->progress, view);
  due_ = std::min(due_, intent ? absl::InfinitePast() : now + kMaxDelay);
  Hold(RecordCommand(journal_, view, codec_, command, now));
  if (entry != nullptr) {
    held_progress_.push_back(entry->progress);
    if (entry->progress.state() == v1::StepProgress::STATE_RUNNING)
      RecordNextStarts(entry->progress.step(), stage, view);
  }
  if (std::holds_alternative<Rollout::EndStage>(command)) DropUnusedRecords(view);
}

void JournalWriter::DropUnusedRecords(const store::ClusterView& view) {
  std::set<std::string> touched;
  for (const auto& [step, progress] : journal_.progress)
    touched.insert(journal_.steps[step].replica().name());
  const int64_t began = view.rollouts.rows.at(journal_.Id()).create_revision;
  for (const v1::Step& step : journal_.steps) {
    const std::string& name = step.replica().name();
    if (!NeedsOnlyItsRecord(step) || touched.contains(name)) continue;
    const auto row = view.replicas.rows.find(name);
    const bool stored = row != view.replicas.rows.end();
    if (stored ? row->second.create_revision > began : early_records_.contains(name))
      held_[store::keys::kReplicas + name] = std::nullopt;
  }
  early_records_.clear();
}

void JournalWriter::RecordStatus(const v1::Replica& replica, const v1::ReplicaStatus* status,
                                 const store::ClusterView& view, absl::Time now) {
  const std::string id = store::keys::StatusId(replica);
  status_revisions_[id] = view.statuses.ModRevision(id);
  const store::Key key = store::keys::kStatuses + id;
  held_[key] = status == nullptr ? std::nullopt : std::optional(codec_.Encode(key, *status));
  due_ = std::min(due_, now + kMaxDelay);
}

store::Transaction JournalWriter::Take(const store::ClusterView& view) {
  for (const auto& [id, revision] : std::exchange(status_revisions_, {})) {
    // A status that says "starting" may have been on its way since before the reply.
    if (view.statuses.ModRevision(id) != revision &&
        view.statuses.Get(id).state() != v1::ReplicaStatus::STATE_STARTING)
      held_.erase(store::keys::kStatuses + id);
  }
  store::Transaction transaction;
  for (auto& [key, value] : std::exchange(held_, {})) {
    if (value) {
      transaction.puts.push_back({key, *std::move(value)});
    } else {
      transaction.deletes.push_back({key});
    }
  }
  held_progress_.clear();
  due_ = absl::InfiniteFuture();
  return transaction;
}

bool JournalWriter::IsIntent(const v1::StepProgress& progress,
                             const store::ClusterView& view) const {
  const v1::Step& step = journal_.steps.at(progress.step());
  if (step.kind() == v1::Step::KIND_RUN_JOB) return true;
  if (progress.state() != v1::StepProgress::STATE_RUNNING)
    return progress.state() != v1::StepProgress::STATE_DONE;
  // A step that has begun is recorded again to say what it waits for, which users want to see.
  if (journal_.progress.contains(progress.step())) return true;
  switch (step.kind()) {
    case v1::Step::KIND_FETCH_IMAGE:
    case v1::Step::KIND_FETCH_FILES:
    case v1::Step::KIND_MONITOR:
    case v1::Step::KIND_CHECK:
    case v1::Step::KIND_WAIT:
      return false;
    case v1::Step::KIND_START:
      return !NeedsOnlyItsRecord(step) ||
             view.replicas.Get(step.replica().name()).phase() != v1::Replica::PHASE_STARTING;
    default:
      return true;
  }
}

void JournalWriter::RecordNextStarts(uint32_t stop, const Rollout& stage,
                                     const store::ClusterView& view) {
  // Once another slot has been replaced, a replica of the new revision has run already.
  const auto replaces_other_slot = [&](uint32_t earlier, const v1::Replica& next) {
    const v1::Step& step = journal_.steps[earlier];
    return (step.kind() == v1::Step::KIND_STOP || step.kind() == v1::Step::KIND_ROUTE) &&
           step.replica().service() == next.service() && step.replica().slot() != next.slot();
  };
  if (journal_.steps[stop].kind() != v1::Step::KIND_STOP ||
      journal_.steps[stop].replica().phase() != v1::Replica::PHASE_ROUTED)
    return;
  for (const uint32_t start : stage.DependantsOf(stop)) {
    const v1::Step& step = journal_.steps[start];
    if (!NeedsOnlyItsRecord(step) || view.replicas.rows.contains(step.replica().name()) ||
        journal_.progress.contains(start) ||
        !std::ranges::all_of(step.after(), [&](uint32_t earlier) {
          return replaces_other_slot(earlier, step.replica());
        }))
      continue;
    v1::Replica replica = step.replica();
    replica.set_phase(v1::Replica::PHASE_STARTING);
    Hold({.puts = {codec_.Put(store::keys::kReplicas + replica.name(), replica)}});
    early_records_.insert(replica.name());
  }
}

void JournalWriter::Hold(store::Transaction writes) {
  for (store::Transaction::Put& put : writes.puts) held_[put.key] = std::move(put.value);
  for (const store::Transaction::Delete& deletion : writes.deletes) held_[deletion.key].reset();
}

}  // namespace uc::rollout
