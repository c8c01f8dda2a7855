#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

// An event at its place in a journal, from which it has its id.
v1::JournalEntry MakeEntry(uint32_t journal, uint64_t sequence, v1::Event event);

// Stands for the events from `first` to `last` of a journal, which it no longer keeps.
v1::JournalEntry ExpiredEntry(uint32_t journal, uint64_t first, uint64_t last);

// The events of one machine, on its disk. Thread-safe.
class EventJournal {
 public:
  static constexpr uint64_t kKept = 10'000;

  // With no file there, it is a new journal with an id of its own.
  static absl::StatusOr<std::unique_ptr<EventJournal>> Open(const std::string& path,
                                                            uint64_t kept = kKept);
  static absl::Status Remove(const std::string& path);

  // Adds the events and makes the changes, all or nothing. It does not wait for the disk, but
  // Read gives only what has reached it. The keys of marks start with "mark/".
  absl::Status Append(const std::vector<v1::Event>& events, Database::Changes marks);

  const Database& marks() const { return *database_; }

  absl::StatusOr<v1::JournalPage> Read(const v1::ReadJournalRequest& request,
                                       const Cancellation& cancellation);

 private:
  EventJournal(std::string path, uint64_t kept, std::unique_ptr<Database> database,
               v1::JournalHead head);

  v1::JournalHead Head() const;
  void AwaitNews(const v1::ReadJournalRequest& request, const Cancellation& cancellation);
  // Returns the head up to which the journal now survives a power cut.
  absl::StatusOr<v1::JournalHead> Flush();
  // The events on the page that has `sequence`, in order. None if it is damaged.
  absl::StatusOr<std::vector<v1::JournalEntry>> LoadPage(uint64_t sequence) const;
  // The number of the last event before `time`. Zero if none that is kept is.
  absl::StatusOr<uint64_t> LastBefore(absl::Time time, const v1::JournalHead& head) const;

  const std::string path_;
  const uint64_t kept_;
  const std::unique_ptr<Database> database_;

  mutable absl::Mutex mutex_;
  v1::JournalHead head_ ABSL_GUARDED_BY(mutex_);
  std::optional<uint64_t> flushed_ ABSL_GUARDED_BY(mutex_);
  int waiting_ ABSL_GUARDED_BY(mutex_) = 0;

  Worker flusher_;
};

}  // namespace uc
