// The limit on how much the store may hold. Every machine keeps the whole store in memory, so uc
// refuses growth long before etcd would, while there is still room for the changes that free space.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"

namespace uc::store {

inline constexpr int64_t kStoreLimitBytes = 256'000'000;

inline bool IsNearlyFull(const ClusterView& view) {
  return view.stored_bytes > kStoreLimitBytes / 5 * 4;
}

// Returns how many bytes the writes would add to the store, which is negative if they free space. A
// deletion of a whole prefix is not counted.
int64_t GrowthOf(const ClusterView& view, const Transaction& writes);

// Returns ResourceExhausted, with advice on making room, if `growth` more bytes do not fit. Growth
// of a few kilobytes is allowed well beyond the limit, so that a full cluster can still be scaled
// and repaired.
absl::Status CheckCapacity(const ClusterView& view, int64_t growth);

}  // namespace uc::store
