// Inspects a host without changing it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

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
  // The versions of the kernel, glibc, dockerd and nft, and of an etcd that uc runs from the host's
  // own package. What cannot be told is left out.
  std::map<std::string, std::string> versions;
  // The checksum of /usr/local/bin/ucd.
  std::string daemon_sha256;
  std::set<uint32_t> tcp_ports;
  std::set<uint32_t> udp_ports;
  // The host's routes, except those of the mesh.
  std::vector<Ipv4Prefix> routes;
};

// What a ScriptRunner runs ahead of each script.
inline constexpr char kScriptPrologue[] =
    "export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin\n"
    "umask 022\n";

// Runs a script on a host under `sh -eu`, with these arguments, and returns its output.
using ScriptRunner = std::function<absl::StatusOr<std::string>(
    absl::string_view script, const std::vector<std::string>& arguments)>;

// The inspection does not need root.
absl::StatusOr<HostFacts> InspectHost(const ScriptRunner& run);

}  // namespace uc
