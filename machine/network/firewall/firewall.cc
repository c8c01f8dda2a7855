#include "machine/network/firewall/firewall.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/await_ready.h"
#include "machine/network/interfaces/interfaces.h"

namespace uc::firewall {
namespace {

// Notices of changes can be lost, so the rules are also checked this often.
constexpr absl::Duration kCheckInterval = absl::Minutes(1);
constexpr absl::Duration kLegacyCheckInterval = absl::Seconds(3);
// Changes come in bursts. This pause bounds the cost on a host whose rules change all the time.
constexpr absl::Duration kPauseAfterCheck = absl::Seconds(2);

bool DefaultIptablesIsLegacy() {
  return !absl::StrContains(RunChecked({"iptables", "--version"}).value_or(""), "nf_tables");
}

// Returns the host's default iptables or ip6tables, which Docker uses too, and then the other
// variant (nft or legacy) if it is installed.
std::vector<std::string> FindIptablesPrograms(const std::string& name = "iptables") {
  if (!FindProgram(name).ok()) return {};
  const std::string other = name + (DefaultIptablesIsLegacy() ? "-nft" : "-legacy");
  if (!FindProgram(other).ok()) return {name};
  return {name, other};
}

// `edit` gets the output of each variant's iptables-save, and whether that variant is the default.
absl::Status EditIptables(
    const std::vector<std::string>& programs,
    const std::function<std::string(absl::string_view saved, bool is_default)>& edit) {
  for (const std::string& program : programs) {
    const absl::StatusOr<std::string> saved = RunChecked({program + "-save"});
    const bool in_use = saved.ok() && absl::StrContains(*saved, "*filter");
    if (program != programs.front() && !in_use) continue;
    UC_RETURN_IF_ERROR(saved.status());
    const std::string commands = edit(*saved, program == programs.front());
    if (commands.empty()) continue;
    UC_RETURN_IF_ERROR(
        RunChecked({program + "-restore", "--noflush", "--wait"}, {.input = commands}).status());
  }
  return absl::OkStatus();
}

absl::Status RunNft(const std::string& script) {
  return RunChecked({"nft", "-f", "-"}, {.input = script}).status();
}

absl::Status ReplaceServicesTable(const std::string& script) {
  UC_RETURN_IF_ERROR(RunNft(script));
  LogIfError("adding the rules that end kept HTTP connections", RunNft(DivertScript()));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ListTable(const std::string& family, const std::string& name) {
  return RunChecked({"nft", "list", "table", family, name});
}

// Removes the table if it exists. A kernel that lacks the family has no such table either.
absl::Status RemoveTable(const std::string& family, const std::string& name) {
  if (!ListTable(family, name).ok()) return absl::OkStatus();
  return RunNft(absl::StrCat("delete table ", family, " ", name));
}

// Returns an invalid Fd if the kernel refuses. Only the periodic check then notices changes.
Fd SubscribeToNftables() {
  Fd changes(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_NETFILTER));
  const sockaddr_nl group = {.nl_family = AF_NETLINK, .nl_groups = 1U << (NFNLGRP_NFTABLES - 1)};
  if (bind(changes.get(), reinterpret_cast<const sockaddr*>(&group), sizeof(group)) != 0) return {};
  return changes;
}

// Returns whether a balancer that has changed leads to an address in `subnet`.
bool AnyChangeLeadsTo(const Ipv4Prefix& subnet, const Balancers& before, const Balancers& after) {
  const auto is_inside = [&](Ipv4Address replica) { return subnet.Contains(replica); };
  bool found = false;
  after.VisitChangesSince(
      before, [&](Ipv4Address, const routes::Balancer*, const routes::Balancer* is) {
        found = found || (is != nullptr && std::ranges::any_of(is->replicas, is_inside));
      });
  return found;
}

// Returns the script of the table in the family "bridge", or nothing if the host needs none. Docker
// gives the bridge another Ethernet address whenever it creates the bridge.
std::string WantedDetour(const Ipv4Prefix& subnet) {
  if (interfaces::FiltersBridgedPackets()) return "";
  const absl::StatusOr<std::string> gateway =
      interfaces::HardwareAddressOf(ports::kBridgeInterface);
  return gateway.ok() ? DetourScript(subnet, *gateway) : "";
}

// Reads all notices, and returns how many transactions they tell of. If some were lost, that may be
// any number.
int CountTransactions(const Fd& changes) {
  constexpr uint16_t kEndOfTransaction = (NFNL_SUBSYS_NFTABLES << 8) | NFT_MSG_NEWGEN;
  int count = 0;
  bool lost = false;
  while (true) {
    // The kernel sends the end of a transaction in a datagram of its own.
    nlmsghdr header = {};
    if (recv(changes.get(), &header, sizeof header, 0) >= 0) {
      count += header.nlmsg_type == kEndOfTransaction ? 1 : 0;
    } else if (errno == ENOBUFS) {
      lost = true;
    } else {
      return lost ? std::numeric_limits<int>::max() : count;
    }
  }
}

}  // namespace

absl::Status Firewall::Table::Set(const std::string& wanted) {
  if (wanted == script) return absl::OkStatus();
  // nft applies all of a script or none, so after a failure Repair still guards the earlier script.
  UC_RETURN_IF_ERROR(wanted.empty() ? RemoveTable(family, name) : RunNft(wanted));
  script = wanted;
  if (wanted.empty()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(listing, ListTable(family, name));
  return absl::OkStatus();
}

absl::Status Firewall::Table::Repair() {
  if (!script || script->empty() || ListTable(family, name).value_or("") == listing) {
    return absl::OkStatus();
  }
  UC_RETURN_IF_ERROR(RunNft(*script));
  UC_ASSIGN_OR_RETURN(listing, ListTable(family, name));
  return absl::OkStatus();
}

Firewall::Firewall()
    : iptables_programs_(FindIptablesPrograms()),
      ip6tables_programs_(FindIptablesPrograms("ip6tables")),
      default_is_legacy_(DefaultIptablesIsLegacy()),
      changes_(SubscribeToNftables()),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {}

absl::StatusOr<std::unique_ptr<Firewall>> Firewall::Start(const FirewallPolicy& policy) {
  std::unique_ptr<Firewall> firewall(new Firewall());
  Firewall& self = *firewall;
  if (!self.stop_event_.valid()) return ErrnoError("eventfd");
  {
    const absl::MutexLock lock(&self.mutex_);
    UC_RETURN_IF_ERROR(self.Apply(policy));
  }
  CountTransactions(self.changes_);
  self.OpenFirewalld();
  self.watcher_.Run([&self](const Cancellation& stopping) { self.WatchAndRepair(stopping); });
  return firewall;
}

absl::Status Firewall::Remove() {
  for (const char* family : {"ip", "ip6", "bridge"}) {
    for (const char* name : {kRoutesTable, kServicesTable})
      UC_RETURN_IF_ERROR(RemoveTable(family, name));
  }
  if (FindProgram("nft").ok()) UC_RETURN_IF_ERROR(RunNft(NftablesRemoval()));
  LogIfError("closing uc's ports in firewalld", Firewalld().Apply(std::nullopt));
  const auto removal = [](absl::string_view saved, bool) { return IptablesRemoval(saved); };
  LogIfError("removing the rules for IPv6",
             EditIptables(FindIptablesPrograms("ip6tables"), removal));
  return EditIptables(FindIptablesPrograms(), removal);
}

absl::Status Firewall::EditPolicy(absl::FunctionRef<void(FirewallPolicy&)> edit) {
  {
    const absl::MutexLock lock(&mutex_);
    FirewallPolicy policy = policy_;
    edit(policy);
    if (policy == policy_) return absl::OkStatus();
    UC_RETURN_IF_ERROR(Apply(policy));
  }
  OpenFirewalld();
  return absl::OkStatus();
}

void Firewall::OpenFirewalld() {
  const absl::MutexLock lock(&firewalld_mutex_);
  mutex_.Lock();
  const FirewallPolicy policy = policy_;
  mutex_.Unlock();
  LogIfError("opening uc's ports in firewalld", firewalld_.Apply(policy));
}

absl::Status Firewall::SetRelayedPorts(const std::vector<routes::RoutingTable::Port>& ports) {
  const absl::MutexLock lock(&mutex_);
  return relayed_.Set(RelayRulesScript(ports));
}

absl::Status Firewall::SetPacketRules(const PacketRules& rules) {
  has_forwarded_ports_ = !rules.ports.empty();
  TuneInterfaces();
  const absl::MutexLock lock(&mutex_);
  // Hairpin mode lets a replica reach itself through its published port or its service's address.
  // Errors are ignored, because a container may be removed while this runs.
  if (has_forwarded_ports_ ||
      AnyChangeLeadsTo(policy_.subnet, balancers_.value_or(Balancers()), rules.balancers)) {
    interfaces::AllowHairpins(ports::kBridgeInterface).IgnoreError();
  }
  // The isolation rules come first, so that no address leads to a replica that they do not know.
  const auto set = [this](Table& table, const std::string& script)
                       ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::Status {
    const bool changes = !script.empty() && script != table.script;
    UC_RETURN_IF_ERROR(table.Set(script));
    own_transactions_ += changes ? 1 : 0;
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(set(routes_, IpRulesScript(rules, policy_.subnet)));
  absl::Status status = set(bridge_, BridgeRulesScript(rules));
  status.Update(SetBalancers(rules.balancers));
  return status;
}

absl::Status Firewall::SetBalancers(const Balancers& balancers) {
  const bool hide_neighbours = !SetDetour();
  // Release 0.1.0 let a cluster's network overlap the range. Its services get no addresses.
  if (policy_.network.Overlaps(routes::kServiceRange)) return absl::OkStatus();
  // A change fails if another program has removed what it changes.
  bool in_force = balancers_ && hide_neighbours == hides_neighbours_;
  if (in_force && balancers != *balancers_) {
    in_force = RunNft(ServiceChangesScript(*balancers_, balancers)).ok();
    own_transactions_ += in_force ? 1 : 0;
  }
  if (!in_force) {
    UC_RETURN_IF_ERROR(ReplaceServicesTable(
        ServicesScript(balancers, policy_.network, policy_.subnet, hide_neighbours)));
  }
  balancers_ = balancers;
  hides_neighbours_ = hide_neighbours;
  return absl::OkStatus();
}

bool Firewall::SetDetour() {
  const absl::Status status = detour_.Set(WantedDetour(policy_.subnet));
  LogIfError("routing the calls between this machine's containers", status);
  return status.ok();
}

absl::Status Firewall::RepairBalancers() {
  if (!balancers_) return absl::OkStatus();
  const bool hide_neighbours = !SetDetour() || !detour_.Repair().ok();
  const std::string script =
      ServicesScript(*balancers_, policy_.network, policy_.subnet, hide_neighbours);
  if (!HasSameAddresses(ListTable("ip", kServicesTable).value_or(""), script))
    UC_RETURN_IF_ERROR(ReplaceServicesTable(script));
  hides_neighbours_ = hide_neighbours;
  return absl::OkStatus();
}

// Errors are ignored, because Docker creates the bridge and may not have done so yet.
void Firewall::TuneInterfaces() const {
  if (!has_forwarded_ports_) return;
  for (const char* interface : {ports::kMeshInterface, ports::kBridgeInterface}) {
    interfaces::RouteLoopbackThrough(interface).IgnoreError();
  }
}

absl::Status Firewall::Repair() {
  TuneInterfaces();
  const absl::MutexLock lock(&mutex_);
  for (Table* table : {&mesh_, &routes_, &bridge_}) UC_RETURN_IF_ERROR(table->Repair());
  UC_RETURN_IF_ERROR(RepairBalancers());
  LogIfError("repairing the rules for IPv6", relayed_.Repair());
  return Apply(policy_);
}

absl::Status Firewall::Apply(const FirewallPolicy& policy) {
  UC_RETURN_IF_ERROR(mesh_.Set(NftablesScript(policy)));
  bool uses_legacy = false;
  DockerNat docker_nat = DockerNat::kAbsent;
  const auto repairs = [&](absl::string_view saved, bool is_default) {
    uses_legacy = uses_legacy || is_default == default_is_legacy_;
    docker_nat = std::max(docker_nat, FindDockerNat(saved));
    return IptablesRepairs(policy, saved) + (is_default ? IptablesNatRepairs(policy, saved) : "");
  };
  UC_RETURN_IF_ERROR(EditIptables(iptables_programs_, repairs));
  // A kernel may lack IPv6 altogether.
  LogIfError("opening uc's ports for IPv6",
             EditIptables(ip6tables_programs_, [&](absl::string_view saved, bool) {
               return Ip6tablesRepairs(policy, saved);
             }));
  uses_legacy_ = uses_legacy;
  // `nft flush ruleset` leaves no trace of Docker's chains, and a Docker may never have had any.
  has_seen_docker_nat_ = has_seen_docker_nat_ || docker_nat != DockerNat::kAbsent;
  lost_docker_nat_ = has_seen_docker_nat_ && docker_nat != DockerNat::kInForce;
  policy_ = policy;
  return absl::OkStatus();
}

absl::Status Firewall::RepairIptables() {
  const absl::MutexLock lock(&mutex_);
  return Apply(policy_);
}

void Firewall::WatchAndRepair(const Cancellation& stopping) {
  const Cancellation::Hook hook(stopping, [this] { eventfd_write(stop_event_.get(), 1); });
  absl::Time check_at = absl::Now() + kCheckInterval;
  while (true) {
    const absl::Time poll_at = uses_legacy_ ? absl::Now() + kLegacyCheckInterval : check_at;
    const bool changed = process::AwaitReady(changes_.get(), POLLIN, stop_event_, poll_at);
    if (stopping.cancelled()) return;
    if (!changed && absl::Now() < check_at) {
      LogIfError("repairing the firewall", RepairIptables());
      continue;
    }
    if (const absl::MutexLock lock(&mutex_);
        CountTransactions(changes_) == std::exchange(own_transactions_, 0) &&
        absl::Now() < check_at) {
      continue;
    }
    LogIfError("repairing the firewall", Repair());
    OpenFirewalld();
    check_at = absl::Now() + kCheckInterval;
    if (!stopping.Sleep(kPauseAfterCheck)) return;
  }
}

}  // namespace uc::firewall
