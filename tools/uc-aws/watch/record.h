// The record that the watchers keep in the cluster for each instance, and its encoding.
#pragma once

#include <string>
#include <vector>

#include "tools/uc-aws/watch/notice.h"

namespace uc::aws {

// The key of a record's note is this prefix followed by the instance's id.
inline constexpr char kRecordPrefix[] = "uc-aws/";

// One notice, and how far the watchers have got with it.
struct Entry {
  bool operator==(const Entry&) const = default;

  // Returns whether Auto Scaling still waits for the notice's lifecycle action to be completed.
  bool Pending() const { return notice.HasAction() && !completed && !closed; }

  Notice notice;
  absl::Time received;
  // When a drain first failed to move something.
  absl::Time failing_since = absl::InfiniteFuture();
  // When a drain succeeded, and so took the machine out of the ingress.
  absl::Time emptied_at = absl::InfinitePast();
  bool cordoned = false;
  // Whether the drain is over: it has succeeded, or its time is up.
  bool drained = false;
  // Whether the lifecycle action has been completed.
  bool completed = false;
  // Whether AWS has called off the disruption.
  bool called_off = false;
  // Whether nothing is left to do. A closed entry stays, so that a repeated message is recognised.
  bool closed = false;
};

// All that the watchers know about one instance. The record is stored as a note in the cluster, so
// the work outlives both the queue's message and the watcher.
struct Record {
  bool operator==(const Record&) const = default;

  // Returns the notice's entry, or null if there is none.
  const Entry* Find(const std::string& notice_id) const;
  bool Pending() const;
  bool Closed() const;

  // The name of the watcher that has claimed the record, if any.
  std::string watcher;
  std::vector<Entry> entries;
  // The volumes that the last drain left behind. They are logged again when the machine is removed,
  // because the first log may be gone by then.
  std::string volumes_left;
};

std::string EncodeRecord(const Record& record);
absl::StatusOr<Record> DecodeRecord(const std::string& instance, const std::string& text);

}  // namespace uc::aws
