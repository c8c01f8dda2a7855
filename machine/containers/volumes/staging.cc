#include "machine/containers/volumes/staging.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/disk.h"

namespace uc::volumes {
namespace {

constexpr int64_t kSpareDiskBytes = int64_t{1} << 30;

}  // namespace

std::string NewStagingName() { return "uc-staging-" + RandomId().substr(0, 16); }

UnpackRules LimitToFreeSpace(UnpackRules rules, const std::string& folder) {
  const std::optional<DiskUsage> disk = MeasureDisk(folder);
  if (!disk) return rules;
  rules.max_disk_bytes = disk->free_bytes - std::min(disk->free_bytes / 10, kSpareDiskBytes);
  if (disk->total_inodes > 0)
    rules.max_entries = std::min(rules.max_entries, disk->free_inodes / 10 * 9);
  return rules;
}

}  // namespace uc::volumes
