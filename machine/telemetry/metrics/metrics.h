// Formats a daemon's metrics in Prometheus's text format. See docs/reference/monitoring.md.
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

namespace uc::metrics {

// Counts the rollouts that have ended since a given time, by result. The store keeps only the last
// few rollouts, so Count must be called often enough to see each one. Thread-safe.
class RolloutCounter {
 public:
  using Counts = std::map<v1::Outcome::Result, uint64_t>;

  explicit RolloutCounter(absl::Time since) : since_(since) {}

  // Adds the rollouts that have ended since the last call, and returns the totals. A rollout that
  // pauses and resumes is counted at each of its ends.
  Counts Count(const store::ClusterView& view);

 private:
  const absl::Time since_;
  absl::Mutex mutex_;
  Counts counts_ ABSL_GUARDED_BY(mutex_);
  // The id and end time of each ended rollout in the last view.
  std::set<std::pair<std::string, absl::Time>> seen_ ABSL_GUARDED_BY(mutex_);
};

// The data that FormatMetrics needs besides the view of the store.
struct MetricsInputs {
  v1::Machine machine;
  v1::ListServicesResponse services;
  // The statuses of this machine's replicas.
  std::vector<v1::ReplicaStatus> statuses;
  RolloutCounter::Counts rollouts;
  v1::InspectDisksResponse disks;
  v1::InspectIngressResponse ingress;
  std::vector<v1::MeasureUsageResponse::Traffic> traffic;
  bool engine_up = false;
};

std::string FormatMetrics(const store::ClusterView& view, const MetricsInputs& inputs);

// Returns the standard metrics of this process, which every Prometheus client library has.
std::string FormatProcessMetrics();

// Returns the metrics addresses of the active machines, as JSON for Prometheus's http_sd_configs.
std::string FormatTargets(const store::ClusterView& view, uint16_t port);

}  // namespace uc::metrics
