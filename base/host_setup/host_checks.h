// Decides whether a host can become a machine. Each problem is a message with its remedy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/host_setup/host_facts.h"

namespace uc {

// What a machine requires of its host.
struct HostRequirements {
  std::optional<Ipv4Prefix> network;
  uint32_t wireguard_port = 0;
  bool ingress = true;
};

// Returns each reason why the host cannot join, with those of FindVersionProblems.
std::vector<std::string> FindHostProblems(const HostFacts& host, const HostRequirements& required);

// Returns what keeps this release from running on the host, such as a program that is too old.
std::vector<std::string> FindVersionProblems(const HostFacts& host, bool ingress);

// Returns a FailedPrecondition that lists the problems after `heading`, or OK if there are none.
absl::Status RefuseHost(const std::string& heading, const std::vector<std::string>& problems);

}  // namespace uc
