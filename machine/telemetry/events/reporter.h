#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/process/folders.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/run_events.h"

namespace uc::events {

// Writes the events of this machine to its journal. The replicas' controllers report what they
// observe, and the reporter watches the agents itself. Events that the disk refuses wait in memory
// and are retried. The mirror must outlive the reporter. Thread-safe.
class Reporter {
 public:
  // If more events than this wait in memory, the older half is replaced by a gap.
  static constexpr size_t kMaxPendingEvents = 2000;
  // Opens the journal and starts watching the agents. A damaged journal is replaced by a new one.
  static absl::StatusOr<std::unique_ptr<Reporter>> Start(const process::Folders& folders,
                                                         const store::Mirror& mirror,
                                                         v1::Machine self);
  // Deletes the journal. No Reporter may exist during the call.
  static absl::Status Remove(const process::Folders& folders);

  // Journals whatever has changed since the replica was last reported.
  void ReportReplica(const replicas::ObservedStatus& observed);
  // Remembers when an image was pulled, for the events of the replicas that will use it.
  void RecordPull(const std::string& project, const std::string& image, PullTimes pull);
  // Reports every replica that is not in `replicas` as gone, and drops its checkpoint.
  void ForgetReplicasExcept(const std::set<std::string>& replicas);

  EventJournal& journal() const { return *journal_; }

 private:
  Reporter(const store::Mirror& mirror, v1::Machine self, std::unique_ptr<EventJournal> journal);

  void ReportAgents(const std::string& run_folder);
  // Journals the events together with the new value of the checkpoint at `key`. With no value, the
  // checkpoint is deleted.
  void Append(std::vector<v1::Event> events, const std::string& key,
              std::optional<std::string> checkpoint) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WritePending() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const store::Mirror& mirror_;
  const v1::Machine self_;
  const std::unique_ptr<EventJournal> journal_;

  absl::Mutex mutex_;
  std::map<std::string, v1::ReplicaCheckpoint> replicas_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::AgentCheckpoint> agents_ ABSL_GUARDED_BY(mutex_);
  // The recent pulls, by project and image.
  std::map<std::pair<std::string, std::string>, PullTimes> pulls_ ABSL_GUARDED_BY(mutex_);
  // The events and checkpoints that the journal has yet to take. `replicas_` and `agents_` already
  // include them.
  std::vector<v1::Event> pending_events_ ABSL_GUARDED_BY(mutex_);
  sqlite::Database::Changes pending_checkpoints_ ABSL_GUARDED_BY(mutex_);

  Worker retrier_;
  TaskGroup watcher_;
};

}  // namespace uc::events
