// How a rollout is kept in the store. These functions only build writes; the caller adds its lock's
// guard and commits them.
#pragma once

#include <string>
#include <vector>

#include "machine/rollout/rollout.h"
#include "machine/store/view.h"

namespace uc {

// All that a leader needs to go on with a rollout.
struct Journal {
  std::string Id() const { return keys::RevisionId(record.project(), record.revision()); }

  v1::RolloutRecord record;
  std::vector<v1::Step> steps;
  std::vector<v1::StepProgress> progress;
};

Journal ReadJournal(const ClusterView& view, const v1::RolloutRecord& record);

// The record of a rollout that is about to be admitted.
v1::RolloutRecord MakeRecord(const ClusterView& view, const v1::Plan& plan,
                             const std::string& idempotency_key, absl::Time now);

// The specs and steps of a plan, and the deletion of what earlier rollouts no longer need. None of
// it has any effect until the record is written, so it may take several transactions.
Transaction Stage(const ClusterView& view, const Codec& codec, const v1::Deployment& deployment,
                  const v1::Plan& plan);

// The writes for a batch of commands, with `journal.record` brought up to date.
Transaction RecordCommands(Journal& journal, const Codec& codec,
                           const std::vector<Rollout::Command>& commands);

// How a rollout ends that could not go on: what failed, what stands, and what to do next.
v1::Outcome FailedOutcome(const Journal& journal, const Rollout::StepEnded& failure);

}  // namespace uc
