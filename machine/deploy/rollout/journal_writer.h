// Decides when a leader writes to the store, so that a replaced replica costs it two transactions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/rollout/journal.h"

namespace uc::rollout {

// Turns the commands of a stage into transactions. An *intent* is written before its step runs: a
// change of a replica's record, a job, a failure, the commit. Mere progress waits for the next
// intent, because a new leader that lacks it only repeats a step. What is in the store is always
// the journal up to some command. It has no clock and does no I/O. Not thread-safe.
class JournalWriter {
 public:
  // How long progress waits at most. A client on another machine than the leader sees it that late.
  static constexpr absl::Duration kMaxDelay = absl::Seconds(5);

  // The journal and the codec must outlive the writer.
  JournalWriter(Journal& journal, const store::Codec& codec) : journal_(journal), codec_(codec) {}

  // Applies the command to the journal, and holds its writes.
  void Record(const Rollout::Command& command, const Rollout& stage, const store::ClusterView& view,
              absl::Time now);
  // Holds a write of the replica's status, or its deletion if `status` is null.
  void RecordStatus(const v1::Replica& replica, const v1::ReplicaStatus* status,
                    const store::ClusterView& view, absl::Time now);

  // Returns when the held writes must be committed, which for an intent is in the past.
  absl::Time due() const { return due_; }
  // Returns whether the held writes have the size of a transaction.
  bool full() const { return held_.size() >= store::Transaction::kMaxWrites / 4; }
  // Returns the held writes, without the statuses that their machines have overtaken.
  store::Transaction Take(const store::ClusterView& view);

  // The progress among the held writes, in order.
  const std::vector<v1::StepProgress>& held_progress() const { return held_progress_; }

 private:
  bool IsIntent(const v1::StepProgress& progress, const store::ClusterView& view) const;
  // Adds to a stop's transaction the records of the replicas that start after it, so that those
  // starts need no transaction of their own.
  void RecordNextStarts(uint32_t stop, const Rollout& stage, const store::ClusterView& view);
  // Deletes the records that this or an earlier leader has written for starts that never began.
  void DropUnusedRecords(const store::ClusterView& view);
  void Hold(store::Transaction writes);

  Journal& journal_;
  const store::Codec& codec_;
  // The latest value of each key, where nullopt is a deletion.
  std::map<std::string, std::optional<std::string>> held_;
  std::vector<v1::StepProgress> held_progress_;
  // For each held status, by id, the revision of the stored status when it was held.
  std::map<std::string, int64_t> status_revisions_;
  absl::Time due_ = absl::InfiniteFuture();
  // The replicas whose records this writer has written ahead of their starts. The view may not show
  // them yet.
  std::set<std::string> early_records_;
};

}  // namespace uc::rollout
