// What a host is like, and whether it can become a machine. Nothing here changes a host.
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
  // Reads the output of the inspection. `now` is our own time when it arrived.
  static HostFacts Parse(absl::string_view report, absl::Time now);

  std::string system;
  std::string architecture;
  std::string name;
  std::string user;
  bool root = false;
  // How far its clock is ahead of ours.
  absl::Duration clock_skew;
  // Programs and shared libraries by name, and the words that the inspection's script explains.
  std::set<std::string> has;
  // Of /usr/local/bin/ucd.
  std::string daemon_sha256;
  std::set<uint32_t> tcp_ports;
  std::set<uint32_t> udp_ports;
  // But for the mesh's own.
  std::vector<Ipv4Prefix> routes;
};

// Needs no root.
absl::StatusOr<HostFacts> InspectHost(const HostShell& shell);

// What a machine asks of its host.
struct HostDemands {
  std::optional<Ipv4Prefix> network;
  uint32_t wireguard_port = 0;
  bool ingress = true;
};

// Each thing that stands in the way, with what to do about it.
std::vector<std::string> FindObstacles(const HostFacts& host, const HostDemands& demands);

// Something that a host lacks.
struct Need {
  std::string what;
  // Its names on Debian and Ubuntu, of which the first that exists is meant. None if not known.
  std::vector<std::string> packages;
};

std::vector<Need> FindNeeds(const HostFacts& host, bool ingress,
                            const std::vector<std::string>& libraries);

}  // namespace uc
