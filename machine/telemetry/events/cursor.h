#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

// How far a reader has got in each journal.
struct Cursor {
  static constexpr uint64_t kClusterSource = 0;
  // Never that of the cluster.
  static uint64_t SourceOf(const std::string& machine_id);

  // InvalidArgument says whether it is damaged, too new or another cluster's.
  static absl::StatusOr<Cursor> Parse(const std::string& text, const std::string& cluster_id);
  // "c", the version, and letters, digits, "-" and "_".
  std::string ToString(const std::string& cluster_id) const;

  // Where a journal starts that has no position.
  absl::Time since = absl::UnixEpoch();
  // By source.
  std::map<uint64_t, v1::JournalPosition> positions;
  // Counts the absences told. They move no position, and yet no two events share a cursor.
  uint64_t absences = 0;
};

// The first `digits` of a hash that stays the same between releases.
uint64_t ShortHash(const std::string& text, int digits);

}  // namespace uc
