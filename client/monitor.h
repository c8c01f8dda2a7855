// How a cluster is, and what it uses.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/monitor.pb.h"

namespace uc {

// CPU is in cores: 0.5 is half of one, all the time.
struct Usage {
  struct Replica {
    std::string name;
    std::string project;
    std::string service;
    std::string machine;
    double cpu = 0;
    int64_t memory_bytes = 0;
    // Zero if it has none.
    int64_t memory_limit_bytes = 0;
  };

  // The sums over its replicas.
  struct Service {
    std::string project;
    std::string service;
    int replicas = 0;
    double cpu = 0;
    int64_t memory_bytes = 0;
    // Zero unless each has one.
    int64_t memory_limit_bytes = 0;
  };

  // With all that runs on it, be it uc's or not.
  struct Machine {
    std::string name;
    // If not, the figures are zero.
    bool measured = false;
    // Why not, or why some of its replicas are left out.
    std::string problem;
    int replicas = 0;
    uint32_t cpus = 0;
    double cpu = 0;
    int64_t memory_bytes = 0;
    int64_t memory_total_bytes = 0;
  };

  // Each by name.
  std::vector<Machine> machines;
  std::vector<Service> services;
  std::vector<Replica> replicas;
};

// From two rounds of replies to MeasureUsageRequest. A pure function.
Usage UsageBetween(const std::vector<v1::MachineReply>& before,
                   const std::vector<v1::MachineReply>& after);

struct UsageOptions {
  // Names or ids. None means every machine.
  std::vector<std::string> machines;
  // Between samples. The first takes at most a second.
  absl::Duration interval = absl::Seconds(2);
};

// Thread-safe. It must not outlive the client. Neither call needs quorum.
class Monitor {
 public:
  explicit Monitor(Client& client) : client_(client) {}

  // For Diagnose, in diagnosis.h.
  absl::StatusOr<v1::ClusterReport> Report(
      const Cancellation& cancellation = Cancellation::Never());

  // Gives `on_sample` one after another, until it returns false.
  absl::Status WatchUsage(const UsageOptions& options,
                          const std::function<bool(const Usage&)>& on_sample,
                          const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
