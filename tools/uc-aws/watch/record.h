// What the watchers keep in the cluster of one instance: its notices, and how far each has got.
#pragma once

#include <string>
#include <vector>

#include "tools/uc-aws/watch/notice.h"

namespace uc::aws {

// A record's note has this, and then the instance's id, as its key.
inline constexpr char kRecordPrefix[] = "uc-aws/";

struct Entry {
  bool operator==(const Entry&) const = default;

  // Auto Scaling waits for it.
  bool Pending() const { return notice.HasAction() && !completed && !closed; }

  Notice notice;
  absl::Time received;
  // When a drain first ended with something failed.
  absl::Time failing_since = absl::InfiniteFuture();
  // When a drain succeeded, and so took the machine out of the ingress.
  absl::Time emptied_at = absl::InfinitePast();
  bool cordoned = false;
  // As far as it will be.
  bool drained = false;
  bool completed = false;
  // AWS has said that the danger is over.
  bool lifted = false;
  // Nothing is left to do. It stays, so that a repeated message is known.
  bool closed = false;
};

struct Record {
  bool operator==(const Record&) const = default;

  // Null if there is none.
  const Entry* Find(const std::string& notice_id) const;
  bool Pending() const;
  bool Closed() const;

  // The watcher that works on it, if any.
  std::string watcher;
  std::vector<Entry> entries;
  // By the last drain. They are told again at the removal, as the first log may be gone by then.
  std::string volumes_left;
};

std::string EncodeRecord(const Record& record);
absl::StatusOr<Record> DecodeRecord(const std::string& instance, const std::string& text);

}  // namespace uc::aws
