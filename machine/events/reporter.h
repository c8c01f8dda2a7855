#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/events/event_journal.h"
#include "machine/events/runs.h"
#include "machine/process/folders.h"
#include "machine/store/mirror.h"

namespace uc {

// Journals what happens on this machine: to its replicas, as their keepers tell it, and to its
// agents, which it watches. What cannot be journalled now is at the next sight. Thread-safe.
class Reporter {
 public:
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

  absl::Status NoteAgents(const std::string& run_folder);
  absl::Status Append(std::vector<v1::Event> events, const Database::Changes& marks)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Mirror& mirror_;
  const v1::Machine self_;
  const std::unique_ptr<EventJournal> journal_;

  absl::Mutex mutex_;
  std::map<std::string, v1::ReplicaMark> replicas_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::AgentMark> agents_ ABSL_GUARDED_BY(mutex_);
  // By project and image.
  std::map<std::pair<std::string, std::string>, Pull> pulls_ ABSL_GUARDED_BY(mutex_);

  TaskGroup watcher_;
};

}  // namespace uc
