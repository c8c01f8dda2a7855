// How a rollout is kept in the store. These functions do no I/O: they read a view and build writes.
// The caller adds the guard of its lock, and commits the writes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/later_stages.h"
#include "machine/deploy/rollout/rollout.h"

namespace uc::rollout {

// A rollout's record, steps and progress, as the store keeps them. A new leader needs nothing else
// to continue the rollout.
struct Journal {
  std::string Id() const { return store::keys::RevisionId(record.project(), record.revision()); }
  v1::Leg LatestStage() const;

  v1::RolloutRecord record;
  // The steps of all stages.
  std::vector<v1::Step> steps;
  // The progress of each step that has begun, by the step's index.
  std::map<uint32_t, v1::StepProgress> progress;
};

// Reads the rollout's journal. The result has no steps if the store no longer keeps them.
Journal ReadJournal(const store::ClusterView& view, const v1::RolloutRecord& record);

// Returns what the planner needs for the rollout's next stage. The result points into `view`.
plan::RolloutContext ContextOf(const Journal& journal, const store::ClusterView& view);

// Returns the record of a rollout that is about to be admitted.
v1::RolloutRecord MakeRecord(const store::ClusterView& view, const v1::Deployment& deployment,
                             const v1::Plan& plan, const std::string& idempotency_key,
                             absl::Time now);

// Returns the two transactions that must precede a rollout's record, in order. The first deletes
// what earlier rollouts no longer need, and the second writes the plan's specs and steps. Neither
// has any effect until the record is written, so each may be committed in batches. Their guards
// keep a late copy of the deletion from applying after the steps, and a late copy of either from
// applying after the record.
std::vector<store::Transaction> PrepareAdmission(const store::ClusterView& view,
                                                 const store::Codec& codec,
                                                 const v1::Deployment& deployment,
                                                 const v1::Plan& plan);

// Returns the deletion of the revisions that the project is no longer to keep, with their specs and
// files, as its next rollout would do it. The project must have no open rollout. The transaction
// may be committed in batches. The files with the ids in `files` stay in any case.
store::Transaction PruneHistory(const store::ClusterView& view, const std::string& project,
                                std::set<std::string> files = {});

// Every write to a project's journal also writes one small key, whose store revision is the journal
// version. A guard on that version therefore holds only until the next write.
store::Transaction::Put BumpJournalVersion(const store::Codec& codec, const std::string& project);
store::Transaction::Guard JournalVersionGuard(const std::string& project, int64_t revision);

// Makes `steps` the journal's latest stage. Returns the transactions that must be committed before
// the updated record.
std::vector<store::Transaction> AppendStage(Journal& journal, const store::ClusterView& view,
                                            const store::Codec& codec,
                                            const std::vector<v1::Step>& steps);

// Applies a command to `journal`, and returns the matching writes. The caller adds the write of the
// record.
store::Transaction RecordCommand(Journal& journal, const store::ClusterView& view,
                                 const store::Codec& codec, const Rollout::Command& command,
                                 absl::Time now);

}  // namespace uc::rollout
