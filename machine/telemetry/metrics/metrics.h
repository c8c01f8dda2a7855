// A daemon's metrics, in Prometheus's text format. docs/monitoring.md lists them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Counts the rollouts that end, though the store keeps only the last few. Thread-safe.
class RolloutTally {
 public:
  using Counts = std::map<v1::Outcome::Result, uint64_t>;

  explicit RolloutTally(absl::Time since) : since_(since) {}

  // Adds those that have ended since the last call. One that pauses is counted at each end.
  Counts Count(const ClusterView& view);

 private:
  const absl::Time since_;
  absl::Mutex mutex_;
  Counts counts_ ABSL_GUARDED_BY(mutex_);
  // The ends that the last view had.
  std::set<std::pair<std::string, absl::Time>> seen_ ABSL_GUARDED_BY(mutex_);
};

// What the metrics take besides the view.
struct MetricsFacts {
  v1::Machine machine;
  v1::ListServicesResponse services;
  // Of this machine's replicas.
  std::vector<v1::ReplicaStatus> statuses;
  RolloutTally::Counts rollouts;
  v1::InspectDisksResponse disks;
  v1::InspectIngressResponse ingress;
  bool engine_up = false;
};

std::string FormatMetrics(const ClusterView& view, const MetricsFacts& facts);

// Those that every Prometheus client has, of this process.
std::string FormatProcessMetrics();

// The active machines' metrics addresses, for Prometheus's http_sd_configs.
std::string FormatTargets(const ClusterView& view, uint16_t port);

}  // namespace uc
