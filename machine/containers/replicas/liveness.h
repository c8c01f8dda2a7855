// Decides whether a replica that has been ready can still answer. The facts come from the kernel
// and the network, so that they hold while Docker is stopped or hangs. This file does no I/O.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "machine/host/process/port_probe.h"
#include "machine/host/process/process_stat.h"

namespace uc::replicas {

// One run of a container that counts as ready.
struct LivenessTarget {
  // The container's main process. Zero if this daemon has not been able to ask Docker.
  int pid = 0;
  // The container's address and published ports. Unset if it has no network.
  std::optional<process::ProbeTarget> endpoint;
  // With a health check, a container may be ready though one of its ports never listens.
  bool has_health_check = false;
};

struct LivenessFacts {
  // Unset if the process was not found.
  std::optional<process::ProcessStat> process;
  // Whether the process's cgroup is frozen, as by `docker pause`.
  bool frozen = false;
  // Whether the process is known to have a route to some network.
  bool has_route = false;
  // Set if NeedsProbe asked for it.
  std::optional<process::ProbeResult> probe;
};

// Returns whether the container's address is to be probed. A container with a route and no
// published port is not, because it may have a firewall of its own.
bool NeedsProbe(const LivenessTarget& target, const LivenessFacts& facts);

// Turns the successive facts about one run into the text of ReplicaStatus.problem.
class LivenessTracker {
 public:
  // Returns why the container cannot answer, or an empty string if it can. A problem counts only
  // when it is seen twice in a row, and the first time gives nullopt.
  std::optional<std::string> Record(const LivenessTarget& target, const LivenessFacts& facts);

 private:
  std::string FindProblem(const LivenessTarget& target, const LivenessFacts& facts);

  // The start time of the process, once it has been seen. Another process may get the same pid.
  std::string start_time_;
  // The ports that have been seen to listen.
  std::set<uint16_t> listened_;
  bool missed_ = false;
};

}  // namespace uc::replicas
