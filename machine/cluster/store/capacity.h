// How much the store may hold. Every machine keeps all of it in memory, so uc refuses to let it
// grow long before etcd would, and while there is still room for the changes that shrink it.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"

namespace uc {

inline constexpr int64_t kStoreLimitBytes = 256'000'000;

inline bool IsNearlyFull(const ClusterView& view) {
  return view.stored_bytes > kStoreLimitBytes / 5 * 4;
}

// How many bytes the writes would add to the store. It is negative if they free some. Deletions of
// whole prefixes are not counted.
int64_t GrowthOf(const ClusterView& view, const Transaction& writes);

// ResourceExhausted says how to make room. Growth of a few kilobytes passes well beyond the limit,
// so that a full cluster can still be scaled and mended.
absl::Status CheckRoom(const ClusterView& view, int64_t growth);

}  // namespace uc
