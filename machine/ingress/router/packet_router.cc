#include "machine/ingress/router/packet_router.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/process/sockets.h"
#include "machine/network/firewall/conntrack.h"
#include "machine/network/interfaces/interfaces.h"

namespace uc::router {
namespace {

using Port = routes::RoutingTable::Port;
using Ports = decltype(firewall::PacketRules::ports);

// Moving a UDP flow loses the replies in flight. This delay lets a single request get its reply
// first.
constexpr absl::Duration kMoveDelay = absl::Milliseconds(500);
constexpr absl::Duration kLongestPause = absl::Milliseconds(250);

// Returns the host's addresses on which ports are forwarded.
absl::StatusOr<std::set<Ipv4Address>> ForwardingAddresses(Ipv4Address mesh_address) {
  UC_ASSIGN_OR_RETURN(const std::vector<interfaces::InterfaceAddress> entries,
                      interfaces::ListAddresses());
  std::set<Ipv4Address> addresses;
  for (const interfaces::InterfaceAddress& entry : entries) {
    const absl::StatusOr<Ipv4Address> address = Ipv4Address::Parse(entry.address);
    if (address.ok() && *address != mesh_address) addresses.insert(*address);
  }
  return addresses;
}

absl::Status CheckIsFree(Port port, const absl::StatusOr<std::set<Ipv4Address>>& addresses) {
  UC_RETURN_IF_ERROR(addresses.status());
  for (const Ipv4Address address : *addresses) {
    UC_RETURN_IF_ERROR(
        process::CheckPortIsFree(port.number, port.udp ? SOCK_DGRAM : SOCK_STREAM, address));
  }
  return absl::OkStatus();
}

Ports UdpPorts(Ports ports) {
  std::erase_if(ports, [](const auto& entry) { return !entry.first.udp; });
  return ports;
}

// Makes the kernel forget the UDP flows that lead to no current backend. That includes flows that
// began before their port was forwarded, and so lead to no replica at all.
absl::Status ForgetStrayFlows(const Ports& ports, Ipv4Address mesh_address) {
  UC_ASSIGN_OR_RETURN(const std::set<Ipv4Address> addresses, ForwardingAddresses(mesh_address));
  UC_ASSIGN_OR_RETURN(std::vector<firewall::Flow> flows, firewall::ListFlows());
  std::erase_if(flows, [&](const firewall::Flow& flow) {
    if (!flow.udp) return true;
    const auto port = ports.find({true, flow.original_destination.port});
    if (port == ports.end()) return !flow.forwarded;
    return (!flow.forwarded && !addresses.contains(flow.original_destination.address)) ||
           std::ranges::count(port->second, flow.actual_destination) != 0;
  });
  return firewall::DeleteFlows(flows);
}

}  // namespace

firewall::PacketRules IsolationRuleBuilder::RulesFor(const routes::RoutingTable& routes) {
  routes.networks.VisitChangesSince(
      networks_, [&](Ipv4Address address, const routes::Networks* was, const routes::Networks* is) {
        if (is != nullptr) groups_[*is].insert(address);
        if (was == nullptr) return;
        groups_[*was].erase(address);
        if (groups_[*was].empty()) groups_.erase(*was);
      });
  networks_ = routes.networks;
  std::map<routes::Networks, std::set<Ipv4Address>> local;
  for (const auto& [address, project] : routes.local_projects) {
    if (const routes::Networks* networks = networks_.Find(address))
      local[*networks].insert(address);
  }
  firewall::PacketRules rules = {.internal = routes.internal};
  bool any_unreachable = false;
  for (const auto& [networks, addresses] : local) {
    for (const auto& [others, members] : groups_)
      any_unreachable |= !routes::CanReach(networks, others);
  }
  if (!any_unreachable) return rules;
  for (const auto& [networks, members] : groups_)
    rules.isolated.insert(members.begin(), members.end());
  for (auto& [networks, addresses] : local) {
    firewall::PacketRules::Group& group = rules.groups.emplace_back();
    group.members = std::move(addresses);
    for (const auto& [others, members] : groups_) {
      if (routes::CanReach(networks, others)) group.peers.insert(members.begin(), members.end());
    }
  }
  return rules;
}

PacketRouter::PacketRouter(Ipv4Address mesh_address, Apply apply)
    : mesh_address_(mesh_address),
      apply_(std::move(apply)),
      mover_([this](const Cancellation&) { return MoveFlows(); }) {}

absl::Status PacketRouter::SetRoutes(const routes::RoutingTable& routes) {
  const absl::MutexLock lock(&mutex_);
  const firewall::PacketRules before = rules_.value_or(firewall::PacketRules());
  firewall::PacketRules rules = isolation_.RulesFor(routes);
  std::optional<absl::StatusOr<std::set<Ipv4Address>>> addresses;
  taken_.clear();
  for (const auto& [port, backends] : routes.ports) {
    // A port that is already forwarded is not checked again. Otherwise any user of the machine
    // could take the port away by listening on it.
    if (!before.ports.contains(port) && !routes.own_ports.contains(port)) {
      if (!addresses) addresses = ForwardingAddresses(mesh_address_);
      if (absl::Status free = CheckIsFree(port, *addresses); !free.ok()) {
        taken_[port] = std::move(free);
        continue;
      }
    }
    rules.ports[port] = backends;
  }
  if (rules != rules_ || !applied_.ok()) {
    UC_RETURN_IF_ERROR(applied_ = apply_(rules));
    has_forwarded_ = has_forwarded_ || !rules.ports.empty();
    if (UdpPorts(rules.ports) != UdpPorts(before.ports)) {
      moves_.push_back(absl::Now() + kMoveDelay);
      mover_.Wake();
    }
    rules_ = std::move(rules);
  }
  return taken_.empty() ? absl::OkStatus() : taken_.begin()->second;
}

absl::Status PacketRouter::Check(const std::vector<Port>& ports) const {
  const absl::MutexLock lock(&mutex_);
  for (const Port port : ports) {
    if (const auto taken = taken_.find(port); taken != taken_.end()) return taken->second;
  }
  return applied_;
}

absl::Status PacketRouter::AwaitDrain(const std::vector<Ipv4Address>& retired,
                                      absl::Time deadline) const {
  if (retired.empty()) return absl::OkStatus();
  {
    const absl::MutexLock lock(&mutex_);
    if (!has_forwarded_) return absl::OkStatus();
    const absl::Time now = absl::Now();
    const auto moved = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return moves_.empty() || moves_.front() > now + kMoveDelay;
    };
    mutex_.AwaitWithDeadline(absl::Condition(&moved), deadline);
  }
  // The kernel reports the end of a flow only if conntrack events are enabled, so this loop polls.
  for (ExponentialBackoff backoff(absl::Milliseconds(10), kLongestPause);;) {
    UC_ASSIGN_OR_RETURN(const std::vector<firewall::Flow> flows, firewall::ListFlows());
    const auto open = std::ranges::find_if(flows, [&](const firewall::Flow& flow) {
      return flow.forwarded && flow.open &&
             std::ranges::count(retired, flow.actual_destination.address) != 0;
    });
    if (open == flows.end()) return absl::OkStatus();
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(
          "connections to ", open->actual_destination.address.ToString(), " are still open"));
    }
    absl::SleepFor(backoff.Next());
  }
}

absl::Duration PacketRouter::MoveFlows() {
  const absl::MutexLock lock(&mutex_);
  const absl::Time now = absl::Now();
  if (std::erase_if(moves_, [&](absl::Time due) { return due <= now; }) != 0 && rules_) {
    LogIfError("moving UDP flows", ForgetStrayFlows(rules_->ports, mesh_address_));
  }
  return moves_.empty() ? absl::InfiniteDuration() : moves_.front() - now;
}

}  // namespace uc::router
