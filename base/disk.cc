#include "base/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

namespace uc {

std::optional<DiskUsage> MeasureDisk(const std::string& path) {
  struct statvfs disk = {};
  if (statvfs(path.c_str(), &disk) != 0) return std::nullopt;
  return DiskUsage{.total_bytes = static_cast<int64_t>(disk.f_blocks * disk.f_frsize),
                   .free_bytes = static_cast<int64_t>(disk.f_bavail * disk.f_frsize),
                   .total_inodes = static_cast<int64_t>(disk.f_files),
                   .free_inodes = static_cast<int64_t>(disk.f_favail)};
}

size_t FileSize(const Fd& file) {
  struct stat info = {};
  return fstat(file.get(), &info) == 0 ? info.st_size : 0;
}

}  // namespace uc
