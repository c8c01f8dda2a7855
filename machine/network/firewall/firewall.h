#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/network/firewall/firewalld.h"
#include "machine/network/firewall/host_rules.h"
#include "machine/network/firewall/packet_rules.h"
#include "machine/network/firewall/service_rules.h"

namespace uc::firewall {

// Installs the machine's nftables, iptables and firewalld rules, from a FirewallPolicy and from
// PacketRules. A background thread restores the rules when another program changes them. The rules
// outlive this object. Thread-safe.
class Firewall {
 public:
  static absl::StatusOr<std::unique_ptr<Firewall>> Start(const FirewallPolicy& policy);

  // Removes all of uc's rules. No Firewall may exist during the call.
  static absl::Status Remove();

  // Puts the policy in force as `edit` changes it. No program is run if nothing changes.
  absl::Status EditPolicy(absl::FunctionRef<void(FirewallPolicy&)> edit);

  absl::Status SetPacketRules(const PacketRules& rules);

  // Sends what comes to these ports over IPv6 to the relay.
  absl::Status SetRelayedPorts(const std::vector<routes::RoutingTable::Port>& ports);

  // Sets the sysctls that forwarded ports need on the mesh interface and the bridge. A newly
  // created interface lacks them.
  void TuneInterfaces() const;

  // Restores any rules that another program has removed. The background thread calls this too.
  absl::Status Repair();

  // Returns whether Docker's rules for host ports were found flushed at the last check.
  bool HasLostDockerNat() const { return lost_docker_nat_; }

 private:
  // One of uc's nftables tables, with what is needed to notice and undo a change to it.
  struct Table {
    // Runs the script `wanted` unless it is already in force. An empty script removes the table.
    absl::Status Set(const std::string& wanted);
    absl::Status Repair();

    std::string family;
    std::string name;
    // The script that was last given to nft, and nft's listing of the table just afterwards.
    std::optional<std::string> script;
    std::string listing;
  };

  Firewall();

  absl::Status Apply(const FirewallPolicy& policy) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status SetBalancers(const Balancers& balancers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns false if the host needs the detour of DetourScript, and its kernel refuses it.
  bool SetDetour() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RepairBalancers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RepairIptables();
  void OpenFirewalld() ABSL_LOCKS_EXCLUDED(mutex_);
  void WatchAndRepair(const Cancellation& stopping);

  const std::vector<std::string> iptables_programs_;
  const std::vector<std::string> ip6tables_programs_;
  const bool default_is_legacy_;
  // A netlink socket that becomes readable when the nftables rules change.
  const Fd changes_;
  const Fd stop_event_;
  absl::Mutex mutex_;
  FirewallPolicy policy_ ABSL_GUARDED_BY(mutex_);
  Table mesh_ ABSL_GUARDED_BY(mutex_) = {"ip", kMeshTable};
  Table routes_ ABSL_GUARDED_BY(mutex_) = {"ip", kRoutesTable};
  Table relayed_ ABSL_GUARDED_BY(mutex_) = {"ip6", kRoutesTable};
  Table bridge_ ABSL_GUARDED_BY(mutex_) = {"bridge", kRoutesTable};
  Table detour_ ABSL_GUARDED_BY(mutex_) = {"bridge", kServicesTable};
  // The content of the table of services. Unset until the table has been written once.
  std::optional<Balancers> balancers_ ABSL_GUARDED_BY(mutex_);
  // How many of the unread notices' transactions have followed the routes. They need no repair.
  int own_transactions_ ABSL_GUARDED_BY(mutex_) = 0;
  bool hides_neighbours_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> has_forwarded_ports_ = false;
  // Legacy iptables sends no notice of changes, so its rules are polled while it has any.
  std::atomic<bool> uses_legacy_ = false;
  bool has_seen_docker_nat_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> lost_docker_nat_ = false;
  // firewalld answers slowly, and must not hold up a change of routes.
  absl::Mutex firewalld_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  Firewalld firewalld_ ABSL_GUARDED_BY(firewalld_mutex_);
  TaskGroup watcher_;
};

}  // namespace uc::firewall
