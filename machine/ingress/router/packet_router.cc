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
#include "machine/network/firewall/service_rules.h"
#include "machine/network/interfaces/interfaces.h"

namespace uc::router {
namespace {

using Port = routes::RoutingTable::Port;
using Ports = decltype(firewall::PacketRules::ports);

// Moving a UDP flow loses the replies in flight. This delay lets a single request get its reply
// first, and is over before TCP first repeats an attempt to connect.
constexpr absl::Duration kMoveDelay = absl::Milliseconds(500);
constexpr absl::Duration kLongestPause = absl::Milliseconds(100);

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

// Returns whether a port or a service's address no longer leads to a replica that it led to, or a
// fixed address has changed its meaning.
bool AnyRouteIsLost(const firewall::PacketRules& before, const firewall::PacketRules& after) {
  bool lost = before.ports != after.ports;
  after.balancers.VisitChangesSince(
      before.balancers, [&](Ipv4Address, const routes::Balancer* was, const routes::Balancer* is) {
        lost = lost || is == nullptr ||
               (was == nullptr ? !is->fixed_addresses.empty()
                               : !std::ranges::includes(is->replicas, was->replicas) ||
                                     is->fixed_addresses != was->fixed_addresses);
      });
  return lost;
}

// The service's address that a fixed address stands for, by the caller and the fixed address.
using FixedTargets = std::map<std::pair<Ipv4Address, Ipv4Address>, Ipv4Address>;

FixedTargets FixedTargetsOf(const firewall::PacketRules& rules) {
  FixedTargets targets;
  for (const auto& [service, balancer] : rules.balancers) {
    for (const auto& [address, callers] : balancer.fixed_addresses) {
      for (const Ipv4Address caller : callers) targets[{caller, address}] = service;
    }
  }
  return targets;
}

// Returns whether the flow can move, and leads to no current replica. That includes a UDP flow that
// began before its port was forwarded on one of `addresses`, and so leads to no replica at all.
bool IsStray(const firewall::Flow& flow, const firewall::PacketRules& rules,
             const FixedTargets& fixed, const std::set<Ipv4Address>& addresses) {
  if (!flow.udp && !flow.connecting) return false;
  routes::Backend called = flow.original_destination;
  if (const auto target = fixed.find({flow.client.address, called.address}); target != fixed.end())
    called.address = target->second;
  if (routes::kServiceRange.Contains(called.address)) {
    const routes::Balancer* balancer = rules.balancers.Find(called.address);
    return balancer == nullptr ||
           std::ranges::count(balancer->replicas, flow.actual_destination.address) == 0;
  }
  const bool forwarded = (flow.mark & firewall::kForwardedMark) != 0;
  const auto port = rules.ports.find({flow.udp, called.port});
  if (port == rules.ports.end()) return forwarded;
  return (forwarded || addresses.contains(called.address)) &&
         std::ranges::count(port->second, flow.actual_destination) == 0;
}

// Returns whether the flow began at this machine, though not at the ingress, and leads to one of
// the addresses.
bool IsCallTo(const firewall::Flow& flow, const std::vector<Ipv4Address>& addresses) {
  return (flow.mark & (firewall::kForwardedMark | firewall::kCallMark)) != 0 &&
         std::ranges::count(addresses, flow.actual_destination.address) != 0;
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

PacketRouter::PacketRouter(Ipv4Address mesh_address, Apply apply, List list)
    : mesh_address_(mesh_address),
      apply_(std::move(apply)),
      list_(std::move(list)),
      mover_([this](const Cancellation&) { return MoveFlows(); }) {}

absl::Status PacketRouter::SetRoutes(const routes::RoutingTable& routes) {
  const absl::MutexLock lock(&mutex_);
  const firewall::PacketRules before = rules_.value_or(firewall::PacketRules());
  firewall::PacketRules rules = isolation_.RulesFor(routes);
  rules.balancers = routes.balancers;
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
    const absl::Time due = absl::Now() + kMoveDelay;
    if (UdpPorts(rules.ports) != UdpPorts(before.ports)) udp_port_move_ = due;
    // A daemon that has just started does not know which routes were lost while it was away.
    if (!rules_ || AnyRouteIsLost(before, rules)) {
      moves_.push_back(due);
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

bool PacketRouter::Isolates() const {
  const absl::MutexLock lock(&mutex_);
  return rules_ && !rules_->isolated.empty();
}

absl::Status PacketRouter::AwaitDrain(const std::vector<Ipv4Address>& retired,
                                      absl::Time deadline) {
  if (retired.empty()) return absl::OkStatus();
  const absl::Time began = absl::Now();
  const absl::Time last_move = began + kMoveDelay;
  UC_ASSIGN_OR_RETURN(std::vector<firewall::Flow> flows, ListFlows());
  ForgetEndedConnections(flows);
  DropNeedlessMoves(flows, began);
  std::erase_if(flows, [&](const firewall::Flow& flow) { return !IsCallTo(flow, retired); });
  const bool any_udp = std::erase_if(flows, [](const auto& flow) { return flow.udp; }) != 0;
  {
    const absl::MutexLock lock(&mutex_);
    if (!flows.empty() && closer_ == nullptr) {
      auto started = firewall::KeepAliveCloser::Start();
      LogIfError("preparing to end kept connections", started.status());
      if (started.ok()) closer_ = *std::move(started);
    }
    AwaitMoves(any_udp ? last_move : udp_port_move_, deadline);
  }
  return AwaitIdle({flows.begin(), flows.end()}, deadline);
}

PacketRouter::ConnectionId PacketRouter::IdOf(const firewall::Flow& flow) {
  return {flow.client.address, flow.client.port, flow.actual_destination.address,
          flow.actual_destination.port};
}

absl::StatusOr<std::vector<firewall::Flow>> PacketRouter::ListFlows() {
  ++listers_;
  const absl::Time asked_at = absl::Now();
  const absl::MutexLock lock(&listing_mutex_);
  if (listed_at_ <= asked_at || listed_at_ > absl::Now()) {
    listed_at_ = absl::Now();
    listing_ = list_();
  }
  if (--listers_ > 0) return listing_;
  listed_at_ = absl::InfinitePast();
  return std::exchange(listing_, std::vector<firewall::Flow>());
}

// The rules for those moves were in force before the listing, so no later flow can be stray.
void PacketRouter::DropNeedlessMoves(const std::vector<firewall::Flow>& flows,
                                     absl::Time listed_at) {
  const absl::StatusOr<std::set<Ipv4Address>> addresses = ForwardingAddresses(mesh_address_);
  const absl::MutexLock lock(&mutex_);
  if (!rules_ || !addresses.ok()) return;
  const firewall::PacketRules& rules = *rules_;
  const FixedTargets fixed = FixedTargetsOf(rules);
  if (std::ranges::none_of(flows, [&](const firewall::Flow& flow) {
        return IsStray(flow, rules, fixed, *addresses);
      }))
    std::erase_if(moves_, [&](absl::Time due) { return due - kMoveDelay < listed_at; });
}

void PacketRouter::ForgetEndedConnections(const std::vector<firewall::Flow>& flows) {
  const absl::MutexLock lock(&drains_mutex_);
  auto before = std::exchange(drains_, {});
  for (const firewall::Flow& flow : flows) drains_.insert(before.extract(IdOf(flow)));
}

// The kernel reports no change of a flow unless conntrack events are enabled, so this function
// polls.
absl::Status PacketRouter::AwaitIdle(std::list<firewall::Flow> open, absl::Time deadline) {
  for (ExponentialBackoff backoff(absl::Milliseconds(10), kLongestPause);;) {
    std::optional<Ipv4Address> busy;
    for (auto one = open.begin(); one != open.end();) {
      const absl::MutexLock lock(&drains_mutex_);
      UC_ASSIGN_OR_RETURN(const std::optional<firewall::Flow> flow, firewall::RereadFlow(*one));
      if (!flow) {
        one = open.erase(one);
        continue;
      }
      const ConnectionDrain::Decision decision =
          drains_[IdOf(*one)].Observe(flow->mark, absl::Now());
      if (decision.busy) busy = flow->actual_destination.address;
      if ((decision.set | decision.clear) != 0)
        UC_RETURN_IF_ERROR(firewall::ChangeMark(*flow, decision.set, decision.clear));
      ++one;
    }
    if (!busy) break;
    if (!backoff.Wait(deadline)) {
      return absl::DeadlineExceededError(
          absl::StrCat("connections to ", busy->ToString(), " are still open"));
    }
  }
  const absl::MutexLock lock(&drains_mutex_);
  for (const firewall::Flow& flow : open) drains_[IdOf(flow)].ForgetRequests();
  return absl::OkStatus();
}

void PacketRouter::AwaitMoves(absl::Time due, absl::Time deadline) const {
  const auto moved = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return moves_.empty() || moves_.front() > due;
  };
  mutex_.AwaitWithDeadline(absl::Condition(&moved), deadline);
}

// The kernel forgets each stray flow, so that its next packet picks a replica again.
absl::Status PacketRouter::ForgetStrayFlows() {
  UC_ASSIGN_OR_RETURN(const std::set<Ipv4Address> addresses, ForwardingAddresses(mesh_address_));
  UC_ASSIGN_OR_RETURN(std::vector<firewall::Flow> flows, ListFlows());
  const absl::MutexLock lock(&mutex_);
  if (!rules_) return absl::OkStatus();
  const firewall::PacketRules& rules = *rules_;
  const FixedTargets fixed = FixedTargetsOf(rules);
  std::erase_if(
      flows, [&](const firewall::Flow& flow) { return !IsStray(flow, rules, fixed, addresses); });
  return firewall::DeleteFlows(flows);
}

absl::Duration PacketRouter::MoveFlows() {
  const absl::Time now = absl::Now();
  {
    const absl::MutexLock lock(&mutex_);
    if (moves_.empty()) return absl::InfiniteDuration();
    if (moves_.front() > now) return moves_.front() - now;
  }
  LogIfError("moving flows", ForgetStrayFlows());
  const absl::MutexLock lock(&mutex_);
  std::erase_if(moves_, [&](absl::Time due) { return due <= now; });
  return absl::ZeroDuration();
}

}  // namespace uc::router
