// Makes sure that restic notices every file that has changed.
//
// restic takes a file for unchanged if its times are. But a write through a mapping changes them
// only if the page was clean, and two writes can get the same time. So before each pass, the files
// that have changed since the pass before began are written back, and get a new change time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace uc::backups {

struct ChangedFiles {
  // Finds the regular files in the folders that have changed since `since`. Files may come and go
  // meanwhile.
  static ChangedFiles Find(const std::vector<std::string>& folders, absl::Time since);

  // Writes the files back and gives them a new change time. Returns the `since` for the next pass,
  // which is after those times.
  absl::Time Mark() const;

  std::vector<std::string> paths;
  int64_t changed_bytes = 0;
  int64_t total_bytes = 0;
};

}  // namespace uc::backups
