#include "machine/telemetry/events/merge.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/queue.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/telemetry/events/cluster_journal.h"
#include "machine/telemetry/events/selection.h"
#include "proto/convert.h"

namespace uc::events {
namespace {

using v1::Event;

constexpr absl::Duration kLongPollTimeout = absl::Minutes(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(500);
// The delay before a machine that has no lease is read again. A new lease ends the delay.
constexpr absl::Duration kDownRetryDelay = absl::Seconds(15);
constexpr int kMaxBatchEvents = 200;

// One reader's progress in one journal, with the entries that it has read but not yet sent.
struct Feed {
  // No event may be sent while this journal may still have an older one.
  bool blocks_merge() const { return behind && entries.empty() && !failing_since; }

  // The id of the journal's machine. It is empty for the cluster journal.
  std::string machine_id;
  // The store revision of the machine's lease, or zero if the machine has no lease.
  int64_t lease_revision = 0;
  std::deque<v1::JournalEntry> entries;
  // The position after `entries`.
  std::optional<v1::JournalPosition> end;
  // Whether the journal may have more events than have been read.
  bool behind = true;
  bool read_in_flight = false;
  absl::Time next_read_at = absl::InfinitePast();
  std::optional<absl::Time> failing_since;
  bool absence_reported = false;
  // Whether the machine is in the mirror.
  bool is_member = false;
  // Whether the reader has got to the event of the machine's removal.
  bool closed = false;
  // When the machine was last removed. A removal makes a reader forget its position, so a machine
  // that returns is read from this time on.
  absl::Time removed_at = absl::UnixEpoch();
};

// The result of reading one page. A result with no source only wakes the loop.
struct ReadResult {
  std::optional<uint64_t> source;
  absl::StatusOr<v1::JournalPage> page = v1::JournalPage();
  absl::Time requested_at;
};

// Runs the merge for one reader. The loop in Run owns all the state. Pages are read on other
// threads, which hand them to the loop through a queue.
class Merger {
 public:
  Merger(const EventSources& sources, const MergeOptions& options)
      : sources_(sources), options_(options), cursor_(options.start) {}

  absl::Status Run(const Cancellation& cancellation) {
    const auto wake = [this] { results_.Push({}); };
    const Cancellation::Hook on_cancel(cancellation, wake);
    // At most one wake-up is queued, so that changes do not pile up while `send` blocks.
    const store::Mirror::Subscription on_change(
        sources_.mirror, {store::keys::kEventsHead, store::keys::kMachines, store::keys::kLive},
        [&] {
          if (!woken_.exchange(true)) wake();
        });
    while (!cancellation.cancelled()) {
      woken_ = false;
      sources_.mirror.Read([this](const store::ClusterView& view) { ObserveMirror(view); });
      UC_RETURN_IF_ERROR(Send(TakeBatch()));
      if (!options_.follow && std::ranges::none_of(feeds_, [](const auto& entry) {
            return entry.second.blocks_merge() || !entry.second.entries.empty();
          }))
        return absl::OkStatus();
      for (ReadResult& result : results_.PopAll(StartReads())) {
        if (result.source) HandleResult(feeds_.at(*result.source), result);
      }
    }
    return absl::CancelledError("cancelled");
  }

 private:
  void ObserveMirror(const store::ClusterView& view) {
    cluster_id_ = view.settings.Get("").id();
    connected_ = view.connected;
    for (auto& [source, feed] : feeds_) feed.is_member = false;
    for (const auto& [id, row] : view.machines.rows) {
      names_[id] = row.value.name();
      if (row.value.membership() == v1::Machine::MEMBERSHIP_JOINING ||
          !SelectsFromMachine(options_.selector, id))
        continue;
      Feed& feed = feeds_[Cursor::SourceOf(id)];
      if (feed.machine_id.empty() || feed.closed) feed.removed_at = LastRemovalTime(view, id);
      feed.machine_id = id;
      feed.is_member = true;
      feed.closed = false;
      const int64_t lease = view.live.ModRevision(id);
      if (std::exchange(feed.lease_revision, lease) < lease)
        feed.next_read_at = absl::InfinitePast();
    }

    Feed& cluster = feeds_[Cursor::kClusterSource];
    if (!cluster.entries.empty() || (!options_.follow && !cluster.behind)) return;
    AddPage(cluster, ReadClusterJournal(view, RequestFor(Cursor::kClusterSource)));
    if (view.connected) {
      RecordSuccess(cluster);
    } else if (!cluster.behind) {
      RecordFailure(cluster,
                    "it is out of touch with the store, so rollouts and machines are not reported");
    }
  }

  v1::ReadJournalRequest RequestFor(uint64_t source) const {
    v1::ReadJournalRequest request;
    const auto position = cursor_.positions.find(source);
    if (position != cursor_.positions.end()) *request.mutable_after() = position->second;
    *request.mutable_since() = ToProto(std::max(cursor_.since, feeds_.at(source).removed_at));
    return request;
  }

  // Starts a read of each journal that is due for one, and returns when the loop next has to run.
  absl::Time StartReads() {
    const absl::Time now = absl::Now();
    absl::Time next = may_have_more_ ? now : sent_at_ + options_.heartbeat;
    for (auto& [source, feed] : feeds_) {
      if (feed.closed || !feed.entries.empty()) continue;
      if (feed.machine_id.empty()) {
        if (feed.behind) next = now;
        if (feed.failing_since && !feed.absence_reported)
          next = std::min(next, *feed.failing_since + sources_.absence_grace_period);
        continue;
      }
      if (feed.read_in_flight || (!options_.follow && !feed.blocks_merge())) continue;
      if (feed.next_read_at > now) {
        next = std::min(next, feed.next_read_at);
        continue;
      }
      v1::ReadJournalRequest request = RequestFor(source);
      if (!feed.behind && !feed.failing_since) *request.mutable_wait() = ToProto(kLongPollTimeout);
      feed.read_in_flight = true;
      reads_.Run([this, key = source, id = feed.machine_id, request, now](const auto& stopping) {
        results_.Push({key, sources_.read(id, request, stopping), now});
      });
    }
    return next;
  }

  void HandleResult(Feed& feed, ReadResult& result) {
    feed.read_in_flight = false;
    if (feed.closed) return;
    if (!result.page.ok()) {
      feed.next_read_at = absl::Now() + (IsDown(feed) ? kDownRetryDelay : kRetryDelay);
      // A removed machine needs no ABSENT gap, because its removal comes with a gap.
      if (!feed.is_member) feed.absence_reported = true;
      return RecordFailure(feed, result.page.status().message());
    }
    // A journal with too many readers answers without waiting, so an empty page is followed by a
    // delay.
    const bool idle = result.page->entries().empty() && !feed.behind;
    feed.next_read_at = idle ? result.requested_at + kRetryDelay : absl::InfinitePast();
    AddPage(feed, *std::move(result.page));
    RecordSuccess(feed);
  }

  void AddPage(Feed& feed, v1::JournalPage page) const {
    feed.behind = page.more();
    if (page.has_end()) feed.end = page.end();
    // A gap that the journal has just made up has no time. It takes the time of the event after it.
    google::protobuf::Timestamp time = ToProto(absl::Now());
    for (int index = page.entries_size() - 1; index >= 0; --index) {
      v1::JournalEntry& entry = *page.mutable_entries(index);
      Event& event = *entry.mutable_event();
      if (!event.has_time()) FillInGap(event, feed, time);
      time = event.time();
      feed.entries.push_front(std::move(entry));
    }
  }

  bool IsDown(const Feed& feed) const { return connected_ && feed.lease_revision == 0; }

  static void RecordSuccess(Feed& feed) {
    feed.failing_since.reset();
    feed.absence_reported = false;
  }

  void RecordFailure(Feed& feed, absl::string_view why) const {
    const absl::Time now = absl::Now();
    const absl::Time since = feed.failing_since.value_or(now);
    feed.failing_since = since;
    if (feed.absence_reported ||
        (options_.follow && !IsDown(feed) && now < since + sources_.absence_grace_period))
      return;
    feed.absence_reported = true;
    // An ABSENT gap has no position in the journal.
    Event& gap = *feed.entries.emplace_back().mutable_event();
    gap.set_kind(Event::KIND_GAP);
    gap.set_status(Event::STATUS_ABSENT);
    gap.set_reason(std::string(why));
    gap.mutable_gap()->set_of_cluster(feed.machine_id.empty());
    FillInGap(gap, feed, ToProto(now));
  }

  void FillInGap(Event& gap, const Feed& feed, const google::protobuf::Timestamp& time) const {
    *gap.mutable_time() = time;
    gap.set_machine_id(feed.machine_id.empty() ? sources_.machine_id : feed.machine_id);
    const auto name = names_.find(gap.machine_id());
    gap.set_machine(name == names_.end() ? gap.machine_id() : name->second);
  }

  v1::EventBatch TakeBatch() {
    v1::EventBatch batch;
    may_have_more_ = false;
    while (true) {
      std::pair<const uint64_t, Feed>* oldest = nullptr;
      bool blocked = false;
      for (auto& entry : feeds_) {
        auto& [source, feed] = entry;
        blocked = blocked || feed.blocks_merge();
        if (feed.entries.empty()) {
          if (feed.end) cursor_.positions[source] = *std::exchange(feed.end, std::nullopt);
        } else if (oldest == nullptr || TimeOf(feed) < TimeOf(oldest->second)) {
          oldest = &entry;
        }
      }
      if (blocked || oldest == nullptr) break;
      may_have_more_ = true;
      if (batch.events_size() == kMaxBatchEvents) break;
      TakeEvent(oldest->first, oldest->second, batch);
    }
    batch.set_cursor(cursor_.ToString(cluster_id_));
    return batch;
  }

  static absl::Time TimeOf(const Feed& feed) {
    return FromProto(feed.entries.front().event().time());
  }

  // Moves the cursor past the feed's first event, and adds the event to the batch if it is
  // selected.
  void TakeEvent(uint64_t source, Feed& feed, v1::EventBatch& batch) {
    v1::JournalEntry entry = std::move(feed.entries.front());
    feed.entries.pop_front();
    Event& event = *entry.mutable_event();
    if (entry.has_position()) {
      cursor_.positions[source] = entry.position();
    } else {
      const v1::JournalPosition after = RequestFor(source).after();
      if (after.journal() != 0) event.mutable_gap()->set_first(after.sequence() + 1);
      ++cursor_.absences;
      event.set_id(absl::StrFormat("%010x-%d-absent", source, absl::ToUnixMicros(absl::Now())));
    }
    if (event.status() == Event::STATUS_REMOVED) CloseFeed(Cursor::SourceOf(event.machine_id()));
    if (!Selects(options_.selector, event) && !MayHideRemoval(event)) return;
    event.set_cursor(cursor_.ToString(cluster_id_));
    *batch.add_events() = std::move(event);
  }

  // Returns whether the expired events of the cluster journal may include the removal of a machine
  // whose journal was being read. The reader then needs this gap, whatever its selector.
  bool MayHideRemoval(const Event& event) const {
    return event.status() == Event::STATUS_EXPIRED && event.gap().of_cluster() &&
           std::ranges::any_of(cursor_.positions, [this](const auto& position) {
             const auto feed = feeds_.find(position.first);
             return position.first != Cursor::kClusterSource &&
                    (feed == feeds_.end() || !feed->second.is_member);
           });
  }

  // Stops reading a removed machine's journal. The gap that follows the removal stands for whatever
  // is dropped here.
  void CloseFeed(uint64_t source) {
    const auto found = feeds_.find(source);
    if (found != feeds_.end() && found->second.is_member) return;
    cursor_.positions.erase(source);
    if (found == feeds_.end()) return;
    Feed& feed = found->second;
    feed.closed = true;
    feed.behind = false;
    feed.entries.clear();
    feed.end.reset();
  }

  absl::Status Send(const v1::EventBatch& batch) {
    if (batch.events().empty() && batch.cursor() == sent_cursor_ &&
        absl::Now() < sent_at_ + options_.heartbeat)
      return absl::OkStatus();
    UC_RETURN_IF_ERROR(options_.send(batch));
    sent_cursor_ = batch.cursor();
    sent_at_ = absl::Now();
    return absl::OkStatus();
  }

  const EventSources& sources_;
  const MergeOptions& options_;
  Cursor cursor_;
  std::string cluster_id_;
  bool connected_ = false;
  // The machines' names, by id.
  std::map<std::string, std::string> names_;
  // The feeds, by the cursor's source.
  std::map<uint64_t, Feed> feeds_;
  // True if the last batch took events, so that there may be more to take or to read.
  bool may_have_more_ = false;
  std::string sent_cursor_;
  absl::Time sent_at_;

  std::atomic<bool> woken_ = false;
  Queue<ReadResult> results_;
  TaskGroup reads_;
};

}  // namespace

absl::Status MergeEvents(const EventSources& sources, const MergeOptions& options,
                         const Cancellation& cancellation) {
  return Merger(sources, options).Run(cancellation);
}

}  // namespace uc::events
