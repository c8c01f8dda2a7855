#include "machine/containers/images/recent_archives.h"

#include <utility>

#include "absl/time/clock.h"

namespace uc::images {

void RecentArchives::Keep(Archive archive, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  entries_.push_back({std::move(archive), now + kLifetime});
  Prune(now);
  if (!pruner_) {
    pruner_.emplace([this](const Cancellation& /*stopping*/) {
      const absl::MutexLock pruning(&mutex_);
      return Prune(absl::Now());
    });
  }
  pruner_->Wake();
}

std::optional<RecentArchives::Archive> RecentArchives::Find(const std::string& digest,
                                                            uint32_t held_layers) const {
  const absl::MutexLock lock(&mutex_);
  for (const Entry& entry : entries_) {
    if (entry.archive.digest == digest && entry.archive.held_layers == held_layers)
      return entry.archive;
  }
  return std::nullopt;
}

absl::Duration RecentArchives::Prune(absl::Time now) {
  uint64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.archive.bytes;
  for (; !entries_.empty(); entries_.pop_front()) {
    const Entry& oldest = entries_.front();
    if (oldest.expiry > now && bytes <= kMaxBytes && entries_.size() <= kMaxCount)
      return oldest.expiry - now;
    bytes -= oldest.archive.bytes;
  }
  return absl::InfiniteDuration();
}

}  // namespace uc::images
