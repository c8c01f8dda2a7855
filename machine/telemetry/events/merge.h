// One stream from the journals of all the machines and of the cluster.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/cluster/store/mirror.h"
#include "machine/telemetry/events/cursor.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

// Reads a machine's journal. Thread-safe.
using JournalReader = std::function<absl::StatusOr<v1::JournalPage>(
    const std::string& machine_id, const v1::ReadJournalRequest&, const Cancellation&)>;

// What a machine reads events from.
struct EventSources {
  Mirror& mirror;
  std::string machine_id;
  JournalReader read;
  // How long a machine that has its lease may fail to answer before a follower is told.
  absl::Duration patience = absl::Seconds(3);
};

struct EventReading {
  Cursor start;
  // Resolved.
  v1::EventSelector selector;
  bool follow = false;
  // After this long with nothing to send, it sends an empty batch.
  absl::Duration heartbeat = absl::InfiniteDuration();
  // An error ends the reading. While it blocks, at most a page of each journal is read ahead.
  std::function<absl::Status(const v1::EventBatch&)> send;
};

// What the journals hold comes in order of time, and what is new as it arrives. The first batch
// comes at once. Cancelled if it is.
absl::Status MergeEvents(const EventSources& sources, const EventReading& reading,
                         const Cancellation& cancellation);

}  // namespace uc
