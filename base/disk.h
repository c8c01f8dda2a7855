// Measures files and the file systems that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"

namespace uc {

// The capacity of a file system. What is reserved for root does not count as free.
struct DiskUsage {
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
  // Both are zero on a file system that creates inodes as it needs them.
  int64_t total_inodes = 0;
  int64_t free_inodes = 0;
};

// Returns nullopt if the file system that holds `path` cannot be measured.
std::optional<DiskUsage> MeasureDisk(const std::string& path);

// Returns zero if the file is not open.
size_t FileSize(const Fd& file);

}  // namespace uc
