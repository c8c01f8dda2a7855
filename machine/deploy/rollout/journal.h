// How a rollout is kept in the store. These functions only build writes; the caller adds the guard
// of its lock, and commits them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/legs.h"
#include "machine/deploy/rollout/rollout.h"

namespace uc {

// All that a leader needs to go on with a rollout.
struct Journal {
  std::string Id() const { return keys::RevisionId(record.project(), record.revision()); }
  v1::Leg LatestLeg() const;

  v1::RolloutRecord record;
  // Of every leg.
  std::vector<v1::Step> steps;
  // By step.
  std::map<uint32_t, v1::StepProgress> progress;
};

// It has no steps if they are no longer kept.
Journal ReadJournal(const ClusterView& view, const v1::RolloutRecord& record);

// Points into `view`.
Course CourseOf(const Journal& journal, const ClusterView& view);

// The record of a rollout that is about to be admitted.
v1::RolloutRecord MakeRecord(const ClusterView& view, const v1::Deployment& deployment,
                             const v1::Plan& plan, const std::string& idempotency_key,
                             absl::Time now);

// What goes before a rollout's record, in this order: the deletion of what earlier rollouts no
// longer need, and the plan's specs and steps. None of it has any effect until the record is
// written, so each may go in batches. Their guards keep a late copy of a deletion from following
// the steps, and one of either from following the record.
std::vector<Transaction> Stage(const ClusterView& view, const Codec& codec,
                               const v1::Deployment& deployment, const v1::Plan& plan);

// Deletes the revisions that the project is no longer to keep, with their specs and files, as its
// next rollout would. The project must have no open rollout. It may go in batches.
Transaction PruneHistory(const ClusterView& view, const std::string& project);

// Each write to a project's journal changes its turn, so a guard on the revision at which that last
// happened holds only until the next.
Transaction::Put PutTurn(const Codec& codec, const std::string& project);
Transaction::Guard TurnGuard(const std::string& project, int64_t revision);

// Makes `steps` the journal's latest leg, and returns the transactions that must come before the
// record's own.
std::vector<Transaction> AppendLeg(Journal& journal, const ClusterView& view, const Codec& codec,
                                   const std::vector<v1::Step>& steps);

// The writes for a batch of commands, but for that of the record. `journal` is brought up to date.
Transaction RecordCommands(Journal& journal, const ClusterView& view, const Codec& codec,
                           const std::vector<Rollout::Command>& commands, absl::Time now);

}  // namespace uc
