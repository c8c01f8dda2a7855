#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/mesh/firewall_rules.h"

namespace uc {

// Keeps the rules of a FirewallPolicy in force. They outlive this object. Thread-safe.
class Firewall {
 public:
  static absl::StatusOr<std::unique_ptr<Firewall>> Start(const FirewallPolicy& policy);

  // No Firewall may exist.
  static absl::Status Remove();

  // These change nothing, and run nothing, if the value is the one in force.
  absl::Status SetEvicted(std::vector<Ipv4Prefix> subnets);
  absl::Status SetPublicPorts(std::vector<uint16_t> ports);

  // Puts back what others have removed. It also happens unasked.
  absl::Status Repair();

 private:
  Firewall();

  absl::Status Apply(const FirewallPolicy& policy) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Guard(const Cancellation& stopping);

  const std::vector<std::string> iptables_programs_;
  // Tells of changes to nftables.
  const Fd changes_;
  const Fd stop_event_;
  absl::Mutex mutex_;
  FirewallPolicy policy_ ABSL_GUARDED_BY(mutex_);
  // What was last given to nft, and how nft listed the result.
  std::string script_ ABSL_GUARDED_BY(mutex_);
  std::string listing_ ABSL_GUARDED_BY(mutex_);
  TaskGroup guard_;
};

}  // namespace uc
