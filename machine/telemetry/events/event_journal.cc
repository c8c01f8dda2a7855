#include "machine/telemetry/events/event_journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc::events {
namespace {

using v1::Event;

constexpr char kHeadKey[] = "head";
constexpr uint64_t kPageSize = 100;
// Each waiting reader holds one of the threads that serve the other daemons. Any further readers
// are answered at once.
constexpr int kMaxWaitingReaders = 256;
constexpr absl::Duration kMaxWait = absl::Minutes(1);
// The background flush waits this long, so that the events of one deploy share a flush.
constexpr absl::Duration kFlushInterval = absl::Seconds(1);

std::string PageKey(uint64_t sequence) {
  return absl::StrFormat("event/%018d", sequence / kPageSize);
}

std::string EventKey(uint64_t sequence) {
  return absl::StrFormat("%s%02d", PageKey(sequence), sequence % kPageSize);
}

v1::JournalEntry LostEntry(const v1::JournalPosition& requested, uint32_t journal,
                           uint64_t sequence) {
  Event gap;
  gap.set_kind(Event::KIND_GAP);
  gap.set_status(Event::STATUS_LOST);
  gap.set_reason("its journal was lost, with any events that had not been read");
  gap.mutable_gap()->set_first(requested.sequence() + 1);
  v1::JournalEntry entry = MakeEntry(journal, sequence, gap);
  entry.mutable_event()->set_id(
      absl::StrFormat("%08x-%d-lost", requested.journal(), requested.sequence()));
  return entry;
}

v1::JournalEntry GapEntry(uint32_t journal, uint64_t first, uint64_t last, Event::Status status,
                          absl::string_view description, absl::string_view id_suffix) {
  Event gap;
  gap.set_kind(Event::KIND_GAP);
  gap.set_status(status);
  gap.set_reason(absl::StrCat("events ", first, " to ", last, " are ", description));
  gap.mutable_gap()->set_first(first);
  gap.mutable_gap()->set_last(last);
  v1::JournalEntry entry = MakeEntry(journal, last, gap);
  absl::StrAppend(entry.mutable_event()->mutable_id(), id_suffix);
  return entry;
}

v1::JournalEntry DamagedEntry(uint32_t journal, uint64_t first, uint64_t last) {
  return GapEntry(journal, first, last, Event::STATUS_LOST, "damaged on its disk", "-damaged");
}

}  // namespace

v1::JournalEntry MakeEntry(uint32_t journal, uint64_t sequence, Event event) {
  v1::JournalEntry entry;
  entry.mutable_position()->set_journal(journal);
  entry.mutable_position()->set_sequence(sequence);
  event.set_id(absl::StrFormat("%08x-%d", journal, sequence));
  *entry.mutable_event() = std::move(event);
  return entry;
}

v1::JournalEntry ExpiredEntry(uint32_t journal, uint64_t first, uint64_t last) {
  return GapEntry(journal, first, last, Event::STATUS_EXPIRED, "no longer kept", "-expired");
}

absl::StatusOr<std::unique_ptr<EventJournal>> EventJournal::Open(const std::string& path,
                                                                 uint64_t kept) {
  UC_ASSIGN_OR_RETURN(auto database,
                      sqlite::Database::Open(path, sqlite::Database::Durability::kRelaxed));
  UC_ASSIGN_OR_RETURN(const auto stored, database->Load<v1::JournalHead>(kHeadKey));
  v1::JournalHead head = stored.value_or(v1::JournalHead());
  if (!stored) {
    head.mutable_end()->set_journal(std::max(std::random_device()(), 1U));
    UC_RETURN_IF_ERROR(database->Save(kHeadKey, head));
  }
  return std::unique_ptr<EventJournal>(new EventJournal(path, kept, std::move(database), head));
}

absl::Status EventJournal::Remove(const std::string& path) {
  for (const char* suffix : {"-wal", "-shm", ""}) UC_RETURN_IF_ERROR(RemoveAll(path + suffix));
  return absl::OkStatus();
}

EventJournal::EventJournal(std::string path, uint64_t kept,
                           std::unique_ptr<sqlite::Database> database, v1::JournalHead head)
    : path_(std::move(path)),
      kept_(kept),
      database_(std::move(database)),
      head_(std::move(head)),
      flusher_(RetryOnFailure("flushing the event journal", [this](const Cancellation& stopping) {
        stopping.Sleep(kFlushInterval);
        return Flush().status();
      })) {}

absl::Status EventJournal::Append(const std::vector<Event>& events,
                                  sqlite::Database::Changes changes) {
  const absl::MutexLock lock(&mutex_);
  v1::JournalHead head = head_;
  v1::JournalPosition& end = *head.mutable_end();
  for (const Event& event : events) {
    end.set_sequence(end.sequence() + 1);
    changes[EventKey(end.sequence())] =
        MakeEntry(end.journal(), end.sequence(), event).SerializeAsString();
  }
  while (end.sequence() - head.expired() > kept_) {
    head.set_expired(head.expired() + 1);
    changes[EventKey(head.expired())] = std::nullopt;
  }
  changes[kHeadKey] = head.SerializeAsString();
  UC_RETURN_IF_ERROR(database_->Apply(changes));
  head_ = std::move(head);
  flusher_.Wake();
  return absl::OkStatus();
}

absl::StatusOr<v1::JournalPage> EventJournal::Read(const v1::ReadJournalRequest& request,
                                                   const Cancellation& cancellation) {
  AwaitNewEvents(request, cancellation);
  UC_ASSIGN_OR_RETURN(const v1::JournalHead head, Flush());
  const uint32_t journal = head.end().journal();
  const uint64_t last = head.end().sequence();
  v1::JournalPage page;
  uint64_t done = request.after().sequence();
  if (!request.has_after()) {
    UC_ASSIGN_OR_RETURN(done, LastBefore(FromProto(request.since()), head));
  } else if (request.after().journal() != journal || done > last) {
    // A position past the end means that the disk was restored to an earlier state.
    done = request.after().journal() != journal ? 0 : last;
    *page.add_entries() = LostEntry(request.after(), journal, done);
  }

  if (done < last) {
    const uint64_t next = std::max(done, head.expired()) + 1;
    UC_ASSIGN_OR_RETURN(std::vector<v1::JournalEntry> entries, LoadPage(next));
    for (v1::JournalEntry& entry : entries) {
      const uint64_t sequence = entry.position().sequence();
      if (sequence <= done || sequence > last) continue;
      if (sequence > done + 1) *page.add_entries() = ExpiredEntry(journal, done + 1, sequence - 1);
      *page.add_entries() = std::move(entry);
      done = sequence;
    }
    if (done < next && Head().expired() < next) {
      const uint64_t page_end = std::min(last, next - next % kPageSize + kPageSize - 1);
      *page.add_entries() = DamagedEntry(journal, done + 1, page_end);
      done = page_end;
    }
  }
  page.mutable_end()->set_journal(journal);
  page.mutable_end()->set_sequence(done);
  page.set_more(done < last);
  return page;
}

v1::JournalHead EventJournal::Head() const {
  const absl::MutexLock lock(&mutex_);
  return head_;
}

void EventJournal::AwaitNewEvents(const v1::ReadJournalRequest& request,
                                  const Cancellation& cancellation) {
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  const auto has_new_events = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return cancelled || head_.end().journal() != request.after().journal() ||
           head_.end().sequence() != request.after().sequence();
  };
  const absl::MutexLock lock(&mutex_);
  if (waiting_readers_ == kMaxWaitingReaders) return;
  ++waiting_readers_;
  mutex_.AwaitWithTimeout(absl::Condition(&has_new_events),
                          std::min(FromProto(request.wait()), kMaxWait));
  --waiting_readers_;
}

absl::StatusOr<v1::JournalHead> EventJournal::Flush() {
  v1::JournalHead head;
  {
    const absl::MutexLock lock(&mutex_);
    head = head_;
    if (flushed_ >= head.end().sequence()) return head;
  }
  // Flushing the write-ahead log is enough, because SQLite itself flushes whatever it takes out of
  // the log. Opening and closing the log is safe, because SQLite holds no lock on that file.
  const std::string log_path = path_ + "-wal";
  const Fd log(open(log_path.c_str(), O_RDONLY | O_CLOEXEC));
  if (log.valid() ? fdatasync(log.get()) != 0 : errno != ENOENT) return ErrnoError(log_path);
  const absl::MutexLock lock(&mutex_);
  flushed_ = std::max(flushed_.value_or(0), head.end().sequence());
  return head;
}

absl::StatusOr<std::vector<v1::JournalEntry>> EventJournal::LoadPage(uint64_t sequence) const {
  auto rows = database_->LoadAll<v1::JournalEntry>(PageKey(sequence));
  std::vector<v1::JournalEntry> entries;
  if (absl::IsDataLoss(rows.status())) return entries;
  UC_RETURN_IF_ERROR(rows.status());
  entries.reserve(rows->size());
  for (auto& [key, entry] : *rows) entries.push_back(std::move(entry));
  return entries;
}

absl::StatusOr<uint64_t> EventJournal::LastBefore(absl::Time time,
                                                  const v1::JournalHead& head) const {
  if (time <= absl::UnixEpoch()) return 0;
  for (uint64_t last = head.end().sequence(); last > head.expired();) {
    UC_ASSIGN_OR_RETURN(std::vector<v1::JournalEntry> entries, LoadPage(last));
    std::ranges::reverse(entries);
    for (const v1::JournalEntry& entry : entries) {
      const uint64_t sequence = entry.position().sequence();
      if (sequence <= last && FromProto(entry.event().time()) < time) return sequence;
    }
    last -= std::min(last, last % kPageSize + 1);
  }
  return 0;
}

}  // namespace uc::events
