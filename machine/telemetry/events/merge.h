// Merges the journals of all the machines, and the cluster journal, into one stream of events.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/cluster/store/mirror.h"
#include "machine/telemetry/events/cursor.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::events {

// Reads one page of a machine's journal. The function must be thread-safe.
using JournalReader = std::function<absl::StatusOr<v1::JournalPage>(
    const std::string& machine_id, const v1::ReadJournalRequest&, const Cancellation&)>;

// The sources from which a machine reads events: its mirror for the cluster journal, and `read` for
// the machines' journals.
struct EventSources {
  store::Mirror& mirror;
  std::string machine_id;
  JournalReader read;
  // How long a machine that holds its lease may fail to answer before a following reader gets an
  // ABSENT gap.
  absl::Duration absence_grace_period = absl::Seconds(3);
};

// Says which events one reader wants, and where to send them.
struct MergeOptions {
  Cursor start;
  // The selector, as ResolveSelector returned it.
  v1::EventSelector selector;
  bool follow = false;
  // After this long with nothing to send, an empty batch is sent.
  absl::Duration heartbeat = absl::InfiniteDuration();
  // Receives each batch, and may return an error to end the merge. While it blocks, at most one
  // page of each journal is read ahead.
  std::function<absl::Status(const v1::EventBatch&)> send;
};

// Sends the events that the journals hold, in order of time. With `follow`, it then sends new
// events as they arrive. The first batch is sent at once. Returns Cancelled if `cancellation` ends
// the merge.
absl::Status MergeEvents(const EventSources& sources, const MergeOptions& options,
                         const Cancellation& cancellation);

}  // namespace uc::events
