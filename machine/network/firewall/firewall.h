#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/network/firewall/firewall_rules.h"
#include "machine/network/firewall/packet_rules.h"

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
  absl::Status SetJoinPort(uint16_t port);

  absl::Status SetPacketRules(const PacketRules& rules);

  // Gives the mesh's interfaces the settings that forwarded ports need. A new one lacks them.
  void TuneInterfaces() const;

  // Puts back what others have removed. It also happens unasked.
  absl::Status Repair();

 private:
  // One of our nftables tables.
  struct Table {
    // An empty script removes it.
    absl::Status Set(const std::string& wanted);
    absl::Status Repair();

    std::string family;
    std::string name;
    // What was last given to nft, and how nft listed the result.
    std::optional<std::string> script;
    std::string listing;
  };

  Firewall();

  absl::Status Apply(const FirewallPolicy& policy) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Guard(const Cancellation& stopping);

  const std::vector<std::string> iptables_programs_;
  // Tells of changes to nftables.
  const Fd changes_;
  const Fd stop_event_;
  absl::Mutex mutex_;
  FirewallPolicy policy_ ABSL_GUARDED_BY(mutex_);
  Table mesh_ ABSL_GUARDED_BY(mutex_) = {"ip", kMeshTable};
  Table routes_ ABSL_GUARDED_BY(mutex_) = {"ip", kRoutesTable};
  Table bridge_ ABSL_GUARDED_BY(mutex_) = {"bridge", kRoutesTable};
  std::atomic<bool> forwards_ = false;
  TaskGroup guard_;
};

}  // namespace uc
