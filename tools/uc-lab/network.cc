#include "tools/uc-lab/network.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "tools/uc-lab/enter.h"
#include "tools/uc-lab/processes.h"

namespace uc::lab {
namespace {

// A host keeps its hardware address across reboots, so its neighbours' caches stay right.
std::string MacAddress(const Host& host) {
  return absl::StrFormat("02:00:c6:12:00:%02x", host.number);
}

absl::Status RunIp(const Host& host, const std::string& commands) {
  return RunOnHost(host, {"ip", "-batch", "-"}, commands);
}

absl::Status MakeBridge(const Host& registry) {
  // A router with no routes answers "unreachable" at once, where a plain host would stay silent.
  UC_RETURN_IF_ERROR(RunOnHost(registry, {"sh", "-ec", R"(cd /proc/sys/net/ipv4
                                                     echo 1 >ip_forward
                                                     echo 0 >icmp_ratemask)"}));
  return RunIp(registry, absl::Substitute(R"(link set lo up
                                             link add lab0 address $0 up type bridge
                                             address add $1/24 dev lab0
                                          )",
                                          MacAddress(registry), registry.Address()));
}

// Adds the veth pair between the bridge and `host`. It runs `ip` with the real host's files and
// process ids, but in the bridge's network namespace.
absl::Status AddVethPair(const Host& registry, const Host& host) {
  UC_ASSIGN_OR_RETURN(const pid_t bridge, FindInit(registry));
  UC_ASSIGN_OR_RETURN(const pid_t init, FindInit(host));
  const std::string command = absl::Substitute(
      "nsenter --target=$0 --net ip link add name $1 up master lab0 "
      "type veth peer name eth0 address $2 netns $3",
      bridge, host.name, MacAddress(host), init);
  return RunChecked(absl::StrSplit(command, ' ')).status();
}

}  // namespace

absl::Status Connect(const Lab& lab, const Host& host) {
  if (host.role == Role::kRegistry) return MakeBridge(host);
  // The kernel removes a dead host's network in its own time, so the old veth pair may still exist.
  RunOnHost(lab.registry(), {"ip", "link", "delete", "dev", host.name}).IgnoreError();
  UC_RETURN_IF_ERROR(AddVethPair(lab.registry(), host));
  return RunIp(host, absl::Substitute(R"(link set lo up
                                         address add $0/24 dev eth0
                                         link set eth0 up
                                         route add default via $1
                                      )",
                                      host.Address(), kGatewayAddress));
}

absl::Status Partition(const Lab& lab, const std::vector<Host>& machines) {
  std::vector<std::string> inside;
  std::vector<std::string> outside;
  for (const Host& machine : lab.Machines()) {
    const bool cut = std::ranges::count(machines, machine.name, &Host::name) > 0;
    (cut ? inside : outside).push_back(machine.name);
  }
  if (outside.empty()) {
    return absl::InvalidArgumentError("that is every machine: none is left to cut them off from");
  }
  constexpr char kRules[] = R"(
      add table bridge partition
      add chain bridge partition cuts { type filter hook forward priority 0; }
      add rule bridge partition cuts iifname { $0 } oifname { $1 } drop
      add rule bridge partition cuts iifname { $1 } oifname { $0 } drop
  )";
  return RunOnHost(
      lab.registry(), {"nft", "-f", "-"},
      absl::Substitute(kRules, absl::StrJoin(inside, ","), absl::StrJoin(outside, ",")));
}

absl::Status Heal(const Lab& lab) {
  return RunOnHost(lab.registry(),
                   {"nft", "add table bridge partition; delete table bridge partition"});
}

}  // namespace uc::lab
