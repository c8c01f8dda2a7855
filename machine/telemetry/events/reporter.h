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
#include "machine/telemetry/events/runs.h"

namespace uc {

// Journals what happens on this machine: to its replicas, as their keepers tell it, and to its
// agents, which it watches. What the disk does not take waits in memory. Thread-safe.
class Reporter {
 public:
  // Past this, the older half of what waits gives way to a gap.
  static constexpr size_t kMaxWaiting = 2000;
  // A journal that is damaged gives way to a new one.
  static absl::StatusOr<std::unique_ptr<Reporter>> Start(const Folders& folders,
                                                         const Mirror& mirror, v1::Machine self);
  // Deletes the journal. No Reporter may exist.
  static absl::Status Remove(const Folders& folders);

  void NoteSighting(const Sighting& seen);
  void NotePull(const std::string& project, const std::string& image, Pull pull);
  // Ends the story of every other replica.
  void KeepOnly(const std::set<std::string>& replicas);

  EventJournal& journal() const { return *journal_; }

 private:
  Reporter(const Mirror& mirror, v1::Machine self, std::unique_ptr<EventJournal> journal);

  void NoteAgents(const std::string& run_folder);
  // The events go with the new value of a mark, or with its removal.
  void Append(std::vector<v1::Event> events, const std::string& key,
              std::optional<std::string> mark) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteWaiting() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Mirror& mirror_;
  const v1::Machine self_;
  const std::unique_ptr<EventJournal> journal_;

  absl::Mutex mutex_;
  std::map<std::string, v1::ReplicaMark> replicas_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::AgentMark> agents_ ABSL_GUARDED_BY(mutex_);
  // By project and image.
  std::map<std::pair<std::string, std::string>, Pull> pulls_ ABSL_GUARDED_BY(mutex_);
  // What the journal has yet to take. The marks above are ahead of it by this much.
  std::vector<v1::Event> waiting_ ABSL_GUARDED_BY(mutex_);
  Database::Changes waiting_marks_ ABSL_GUARDED_BY(mutex_);

  Worker retrier_;
  TaskGroup watcher_;
};

}  // namespace uc
