// Inspects a host, and decides whether it can become a machine. Nothing here changes the host.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "client/setup/host_shell.h"

namespace uc {

struct HostFacts {
  // Parses the output of the inspection script. `now` is the local time at which the output
  // arrived.
  static HostFacts Parse(absl::string_view report, absl::Time now);

  std::string system;
  std::string architecture;
  std::string name;
  std::string user;
  bool root = false;
  // How far the host's clock is ahead of this computer's.
  absl::Duration clock_skew;
  // The names of the host's programs and shared libraries, and the other words that the inspection
  // script reports.
  std::set<std::string> has;
  // The checksum of /usr/local/bin/ucd.
  std::string daemon_sha256;
  std::set<uint32_t> tcp_ports;
  std::set<uint32_t> udp_ports;
  // The host's routes, except those of the mesh.
  std::vector<Ipv4Prefix> routes;
};

// The inspection does not need root.
absl::StatusOr<HostFacts> InspectHost(const HostShell& shell);

// What a machine requires of its host.
struct HostRequirements {
  std::optional<Ipv4Prefix> network;
  uint32_t wireguard_port = 0;
  bool ingress = true;
};

// Returns a message for each reason why the host cannot be used, with the remedy.
std::vector<std::string> FindHostProblems(const HostFacts& host, const HostRequirements& required);

// A program or library that a host lacks.
struct HostDependency {
  std::string what;
  // The package's names on Debian and Ubuntu, in order of preference. The list is empty if no
  // package is known.
  std::vector<std::string> packages;
  // An optional dependency is installed only if apt offers it.
  bool optional = false;
};

std::vector<HostDependency> FindMissingDependencies(const HostFacts& host, bool ingress,
                                                    const std::vector<std::string>& libraries);

}  // namespace uc
