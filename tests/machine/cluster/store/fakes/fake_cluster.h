#pragma once

#include <functional>

#include "machine/cluster/store/memory/memory_cluster.h"

namespace uc::testing {

// A MemoryCluster with helpers for inspecting its mirror in tests.
struct FakeCluster : store::MemoryCluster {
  explicit FakeCluster(int machine_count) : store::MemoryCluster(machine_count) {}

  store::ClusterView View() const;
  // Waits until `condition` holds in the mirror. Returns false after a timeout.
  bool Reaches(const std::function<bool(const store::ClusterView&)>& condition) const;
};

}  // namespace uc::testing
