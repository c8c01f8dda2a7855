#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/ingress/haproxy/commands.h"

namespace uc::haproxy {

// What HAProxy's master process reports about itself.
struct Processes {
  // The number of reloads that have ended, and whether the last of them failed.
  int reloads = 0;
  bool reload_failed = false;
  pid_t worker = 0;
  // The workers from before a reload, which are finishing their streams.
  std::vector<pid_t> old_workers;
};

// A server's connections in one worker.
struct ServerConnections {
  std::string backend;
  std::string server;
  Ipv4Address address;
  int busy = 0;
  int idle = 0;
};

// The requests that a backend has handled.
struct Counters {
  // The number of responses by the class of their status, from 1 to 5.
  std::map<uint32_t, uint64_t> responses;
  uint64_t open = 0;
  // The mean time until a response began, over about the last thousand requests.
  absl::Duration latency;
};

// A client for the sockets of HAProxy's master and of its current worker. A call fails if HAProxy
// is silent for two seconds. Thread-safe.
class RuntimeApi {
 public:
  explicit RuntimeApi(std::string folder) : folder_(std::move(folder)) {}

  absl::Status Run(const Command& command) const;

  absl::StatusOr<Processes> ListProcesses() const;

  // Returns OK if the master and the current worker both respond.
  absl::Status Ping() const;

  absl::StatusOr<bool> IsStopping(pid_t worker) const;

  // Lists the connections of the current worker, or of an old one.
  absl::StatusOr<std::vector<ServerConnections>> ListConnections(pid_t old_worker = 0) const;

  // Returns the current worker's counters, by backend.
  absl::StatusOr<std::map<std::string, Counters>> ReadCounters() const;

 private:
  absl::StatusOr<std::string> Send(const char* socket_name, const std::string& command) const;

  std::string folder_;
};

}  // namespace uc::haproxy
