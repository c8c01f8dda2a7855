// Decides whether a replica that has been ready can still answer. The facts come from the kernel
// and the network, so that they hold while Docker is stopped or hangs. This file does no I/O.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "machine/host/process/port_probe.h"
#include "machine/host/process/process_stat.h"

namespace uc::replicas {

// One run of a container that counts as ready.
struct LivenessTarget {
  static constexpr size_t kMaxIdlePorts = 16;

  // The container's main process. Zero if this daemon has not been able to ask Docker.
  int pid = 0;
  // The container's address, and its published ports that are not idle. Unset if it has no network.
  std::optional<process::ProbeTarget> endpoint;
  // With a health check, a container may be ready though one of its ports never listens.
  bool has_health_check = false;
  // The ports that were published when the replica started. A later deploy may publish others.
  std::set<uint16_t> ports_at_start;
  // Whether the container would have completed if it exited 0, unless it is seen to listen.
  bool may_be_task = false;
  // The first of the published ports that have never listened. They are watched in case they do.
  std::set<uint16_t> idle_ports;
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

// Returns whether a line of /proc/net/tcp or tcp6 is a socket that listens beyond the loopback.
bool ListensForOthers(absl::string_view line);

// Turns the successive facts about one run into the text of ReplicaStatus.problem.
class LivenessTracker {
 public:
  // A health check that still passes after this many looks at closed ports, which take two minutes,
  // overrules them.
  static constexpr int kLooksForHealthCheck = 60;

  // Returns why the container cannot answer, or an empty string if it can. A problem counts only
  // when it is seen twice in a row, and the first time gives nullopt.
  std::optional<std::string> Record(const LivenessTarget& target, const LivenessFacts& facts);

  // Returns whether to read the run's table of sockets this time. The kernel takes milliseconds to
  // write it, so after the first looks that is done seldom.
  bool LooksForListener() { return ++listener_looks_ <= 8 || listener_looks_ % 8 == 0; }

 private:
  std::string FindProblem(const LivenessTarget& target, const LivenessFacts& facts);

  // The start time of the process, once it has been seen. Another process may get the same pid.
  std::string start_time_;
  // The published ports that are known to have listened. It is a problem if all of them refuse.
  std::set<uint16_t> listened_;
  int closed_looks_ = 0;
  int listener_looks_ = 0;
  // Whether any probe has been answered. The container may have a firewall that drops them all.
  bool answered_ = false;
  bool missed_ = false;
};

}  // namespace uc::replicas
