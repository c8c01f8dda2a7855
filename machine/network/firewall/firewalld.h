// Lets uc's traffic through firewalld, whose own nftables table would drop it whatever uc's tables
// accept. Only firewalld's runtime configuration is changed, so nothing is left after a reboot.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "machine/network/firewall/host_rules.h"

namespace uc::firewall {

// Returns the arguments of each run of firewall-cmd that is needed. `zones` is what it prints for
// --list-all-zones. Each zone in use gets a rule for each public port, and the cluster's network
// becomes a source of the zone "trusted". With no policy, all of that is undone.
std::vector<std::vector<std::string>> FirewalldRepairs(absl::string_view zones,
                                                       const std::string& default_zone,
                                                       const std::optional<FirewallPolicy>& policy);

// Applies FirewalldRepairs while firewalld runs. Not thread-safe.
class Firewalld {
 public:
  absl::Status Apply(const std::optional<FirewallPolicy>& policy);

 private:
  // The policy, and nft's listing of firewalld's table, after the last success. firewall-cmd is
  // slow, so it is not run while both stay the same.
  std::optional<FirewallPolicy> policy_;
  std::string listing_;
};

}  // namespace uc::firewall
