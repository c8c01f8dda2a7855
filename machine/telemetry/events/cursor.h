#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::events {

// Records how far a reader has got in each journal. Clients and webhooks hold a cursor as opaque
// text, with which they can continue through any machine of the cluster.
struct Cursor {
  // The source that stands for the cluster journal.
  static constexpr uint64_t kClusterSource = 0;
  // Returns the source that stands for a machine's journal. It is never kClusterSource.
  static uint64_t SourceOf(const std::string& machine_id);

  // Parses the result of ToString. An InvalidArgument error says whether the text is damaged, is
  // too new, or belongs to another cluster.
  static absl::StatusOr<Cursor> Parse(const std::string& text, const std::string& cluster_id);
  // Returns "c" and the version, followed by letters, digits, "-" and "_".
  std::string ToString(const std::string& cluster_id) const;

  // The time from which to read a journal that has no position.
  absl::Time since = absl::UnixEpoch();
  // The position in each journal, by source.
  std::map<uint64_t, v1::JournalPosition> positions;
  // The number of ABSENT gaps reported so far. Such a gap moves no position, so this count is what
  // keeps two events from sharing a cursor.
  uint64_t absences = 0;
};

// Returns the first `digits` hex digits of a hash that stays the same between releases. The result
// is never zero.
uint64_t ShortHash(const std::string& text, int digits);

}  // namespace uc::events
