// The state of a cluster, its use of CPU and memory, and its HTTP traffic.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/monitor.pb.h"

namespace uc {

// One sample of the use of CPU and memory. CPU is counted in cores: 0.5 is half of one core, all
// the time.
struct Usage {
  struct Replica {
    std::string name;
    std::string project;
    std::string service;
    std::string machine;
    double cpu = 0;
    int64_t memory_bytes = 0;
    // The limit is zero if the replica has none.
    int64_t memory_limit_bytes = 0;
  };

  // The requests for a service's sites, summed over the ingresses of the measured machines.
  struct Traffic {
    double requests_per_second = 0;
    // The part of them that were answered with a status of 5xx.
    double errors_per_second = 0;
    // The requests and streams that are open now.
    uint64_t open = 0;
    // The mean time until a response began. Each machine gives the mean of about its last thousand
    // requests, and counts by its requests in this sample. Zero if there were none.
    absl::Duration latency;
  };

  // The sums over a service's replicas. A service that has requests is listed even with no replica.
  struct Service {
    std::string project;
    std::string service;
    int replicas = 0;
    double cpu = 0;
    int64_t memory_bytes = 0;
    // The limit is zero unless every replica has one.
    int64_t memory_limit_bytes = 0;
    // Not set if no ingress serves a site of the service.
    std::optional<Traffic> traffic = std::nullopt;
  };

  // A machine's figures include all its processes, not only those that uc started.
  struct Machine {
    std::string name;
    // If the machine was not measured, its figures are zero.
    bool measured = false;
    // Says why the machine was not measured, or why some of its replicas are left out.
    std::string problem;
    int replicas = 0;
    uint32_t cpus = 0;
    double cpu = 0;
    int64_t memory_bytes = 0;
    int64_t memory_total_bytes = 0;
  };

  // Each list is sorted by name.
  std::vector<Machine> machines;
  std::vector<Service> services;
  std::vector<Replica> replicas;
};

// Computes the usage between two rounds of replies to MeasureUsageRequest. This is a pure function.
Usage UsageBetween(const std::vector<v1::MachineReply>& before,
                   const std::vector<v1::MachineReply>& after);

struct UsageOptions {
  // Names or ids of machines. An empty list means every machine.
  std::vector<std::string> machines;
  // The time between samples. The first sample takes at most a second.
  absl::Duration interval = absl::Seconds(2);
};

// Reports the state of a cluster, and samples its use of CPU and memory. Neither call needs quorum.
// The class is thread-safe, and must not outlive the client.
class Monitor {
 public:
  explicit Monitor(Client& client) : client_(client) {}

  // Returns the report that Diagnose, in diagnosis.h, examines.
  absl::StatusOr<v1::ClusterReport> Report(
      const Cancellation& cancellation = Cancellation::Never());

  // Passes one sample after another to `on_sample`, until that returns false.
  absl::Status WatchUsage(const UsageOptions& options,
                          const std::function<bool(const Usage&)>& on_sample,
                          const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
