#pragma once

#include <functional>

#include "machine/cluster/store/memory/memory_cluster.h"

namespace uc::testing {

// With the looks that tests take at it.
struct FakeCluster : MemoryCluster {
  explicit FakeCluster(int machine_count) : MemoryCluster(machine_count) {}

  ClusterView View() const;
  // False if the mirror does not get there.
  bool Reaches(const std::function<bool(const ClusterView&)>& condition) const;
};

}  // namespace uc::testing
