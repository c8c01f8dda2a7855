// The cluster journal, which has the events of rollouts, machines and problems. It is kept in the
// store, and is derived afterwards from the records there, so that a rollout's own writes neither
// wait for the journal nor conflict over it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::events {

// How many events the cluster journal keeps.
inline constexpr uint64_t kClusterEventsKept = 2000;

// Returns the events that lead from the checkpoints in `head` to the state in `view`, and advances
// those checkpoints. One call returns at most a few hundred events. A rollout whose leader is not
// known is attributed to the machine `writer_id`.
std::vector<v1::Event> ClusterEvents(v1::ClusterJournalHead& head, const store::ClusterView& view,
                                     const std::string& writer_id, absl::Time now);

// Returns the guarded writes that bring the journal up to date. The transaction is empty if the
// journal is up to date already.
store::Transaction ClusterJournalWrites(const store::ClusterView& view, const store::Codec& codec,
                                        const std::string& writer_id, absl::Time now,
                                        uint64_t kept = kClusterEventsKept);

// Reads one page of the cluster journal. It works like EventJournal::Read, but never waits.
v1::JournalPage ReadClusterJournal(const store::ClusterView& view,
                                   const v1::ReadJournalRequest& request);

// Returns when the machine was last removed, or the Unix epoch if it has not been removed lately.
absl::Time LastRemovalTime(const store::ClusterView& view, const std::string& machine_id);

// Keeps the cluster journal up to date, on a thread of its own. Every machine runs a recorder: the
// live machine with the lowest id writes at once, and the others write only if it is slow to. The
// mirror must outlive the recorder. Thread-safe.
class EventRecorder {
 public:
  EventRecorder(store::Mirror& mirror, std::string machine_id);

  // Returns once the mirror has the events of every change that was made before the call.
  absl::Status CatchUp() const;

 private:
  absl::Duration Reconcile();

  store::Mirror& mirror_;
  const std::string machine_id_;
  // When the journal was first seen to be behind. Only the worker's thread uses this field.
  std::optional<absl::Time> due_since_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::events
