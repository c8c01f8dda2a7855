// A machine's journal of events, and helpers for the entries of any journal.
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

namespace uc::events {

// Returns the entry for an event at a position in a journal. The event gets its id from that
// position.
v1::JournalEntry MakeEntry(uint32_t journal, uint64_t sequence, v1::Event event);

// Returns the gap that stands for the events from `first` to `last`, which the journal no longer
// keeps.
v1::JournalEntry ExpiredEntry(uint32_t journal, uint64_t first, uint64_t last);

// Stores the latest events of one machine in SQLite, together with the checkpoints from which they
// were derived. Writers do not wait for the disk; readers and a background thread flush it.
// Thread-safe.
class EventJournal {
 public:
  static constexpr uint64_t kEventsKept = 10'000;

  // Opens the journal at `path`. If there is no file, it starts a new journal with a new id.
  static absl::StatusOr<std::unique_ptr<EventJournal>> Open(const std::string& path,
                                                            uint64_t kept = kEventsKept);
  static absl::Status Remove(const std::string& path);

  // Appends the events and applies the changes to the checkpoints, in one transaction. It does not
  // wait for the disk, but Read returns only what has reached the disk. The keys of checkpoints
  // must start with "mark/".
  absl::Status Append(const std::vector<v1::Event>& events, sqlite::Database::Changes changes);

  const sqlite::Database& checkpoints() const { return *database_; }

  // Returns the next page of events, with gaps in the place of any that are missing. If there is
  // nothing new, it first waits for up to the request's `wait`.
  absl::StatusOr<v1::JournalPage> Read(const v1::ReadJournalRequest& request,
                                       const Cancellation& cancellation);

 private:
  EventJournal(std::string path, uint64_t kept, std::unique_ptr<sqlite::Database> database,
               v1::JournalHead head);

  v1::JournalHead Head() const;
  void AwaitNewEvents(const v1::ReadJournalRequest& request, const Cancellation& cancellation);
  // Flushes the disk, and returns the head up to which the journal now survives a power cut.
  absl::StatusOr<v1::JournalHead> Flush();
  // Returns the events on the page that has `sequence`, in order. A damaged page has no events.
  absl::StatusOr<std::vector<v1::JournalEntry>> LoadPage(uint64_t sequence) const;
  // Returns the sequence number of the last event before `time`, or zero if no kept event is that
  // old.
  absl::StatusOr<uint64_t> LastBefore(absl::Time time, const v1::JournalHead& head) const;

  const std::string path_;
  const uint64_t kept_;
  const std::unique_ptr<sqlite::Database> database_;

  mutable absl::Mutex mutex_;
  v1::JournalHead head_ ABSL_GUARDED_BY(mutex_);
  std::optional<uint64_t> flushed_ ABSL_GUARDED_BY(mutex_);
  int waiting_readers_ ABSL_GUARDED_BY(mutex_) = 0;

  Worker flusher_;
};

}  // namespace uc::events
