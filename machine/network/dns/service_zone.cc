#include "machine/network/dns/service_zone.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "machine/network/dns/ingress_zone.h"

namespace uc {
namespace {

using Member = RoutingTable::Member;

const Networks& NetworksOf(const RoutingTable& routes, Ipv4Address address) {
  static const Networks* const kNone = new Networks();
  const Networks* found = routes.networks.Find(address);
  return found == nullptr ? *kNone : *found;
}

// Answers with the members that share a network with the client. If the name has members but the
// client can reach none of them, the name does not exist for that client.
DnsAnswer AnswerWith(const std::vector<Member>& members, DnsType type, const RoutingTable& routes,
                     Ipv4Address asker) {
  DnsAnswer answer;
  for (const Member& member : members) {
    if (CanReach(NetworksOf(routes, asker), NetworksOf(routes, member.address))) {
      answer.addresses.push_back(member.address);
    }
  }
  if (answer.addresses.empty() && !members.empty()) return {.code = DnsCode::kNoSuchName};
  return type == DnsType::kA ? answer : DnsAnswer();
}

}  // namespace

ServiceZone::ServiceZone(std::shared_ptr<const RoutingTable> routes, std::string machine_id)
    : routes_(std::move(routes)), machine_id_(std::move(machine_id)) {}

std::optional<DnsAnswer> ServiceZone::Resolve(const DnsQuestion& question, Ipv4Address asker) {
  const auto local = routes_->local_projects.find(asker);
  const std::string own = local == routes_->local_projects.end() ? "" : local->second;
  absl::string_view name = question.name;
  if (const Members* members = Find(own, name))
    return AnswerWith(*members, question.type, *routes_, asker);
  if (IsInIngressZone(name)) return DnsAnswer{.code = DnsCode::kRefused};
  // Prefixes need the suffix: a service called "app" must not hide the internet's nearest.app.
  if (!absl::ConsumeSuffix(&name, ".internal")) return Elsewhere(asker);

  if (const auto members = Select(own, name, question.type)) {
    return AnswerWith(*members, question.type, *routes_, asker);
  }
  if (const size_t dot = name.rfind('.'); dot != absl::string_view::npos) {
    const std::string project(name.substr(dot + 1));
    if (const auto members = Select(project, name.substr(0, dot), question.type)) {
      return AnswerWith(*members, question.type, *routes_, asker);
    }
    // Clouds have their own names under .internal, such as HOST.ec2.internal.
    const bool has_prefix = absl::StartsWith(name, "rr.") || absl::StartsWith(name, "nearest.") ||
                            absl::StrContains(name, ".m.");
    if (!has_prefix && !routes_->names.contains(project)) return Elsewhere(asker);
  }
  return DnsAnswer{.code = DnsCode::kNoSuchName};
}

std::optional<DnsAnswer> ServiceZone::Elsewhere(Ipv4Address asker) const {
  // A forwarded question would let a container on an internal network reach the outside.
  if (!routes_->own_name_servers.contains(asker) && !routes_->internal.contains(asker))
    return std::nullopt;
  return DnsAnswer{.code = DnsCode::kRefused};
}

const ServiceZone::Members* ServiceZone::Find(const std::string& project,
                                              absl::string_view name) const {
  return routes_->Find(project, std::string(name));
}

std::optional<ServiceZone::Members> ServiceZone::Select(const std::string& project,
                                                        absl::string_view name, DnsType type) {
  if (const Members* all = Find(project, name)) return *all;

  if (const Members* all = Find(project, absl::StripPrefix(name, "rr."))) {
    Members members = *all;
    // Resolvers ask for A and AAAA together. If both advanced the rotation, two replicas would
    // never swap places.
    if (type == DnsType::kA && !members.empty()) {
      const auto first = static_cast<ptrdiff_t>(turns_[all]++ % members.size());
      std::rotate(members.begin(), members.begin() + first, members.end());
    }
    return members;
  }

  if (const Members* all = Find(project, absl::StripPrefix(name, "nearest."))) {
    Members members = *all;
    std::stable_partition(members.begin(), members.end(),
                          [&](const Member& member) { return member.machine_id == machine_id_; });
    return members;
  }

  constexpr absl::string_view kMark = ".m.";
  for (size_t at = name.find(kMark); at != absl::string_view::npos; at = name.find(kMark, at + 1)) {
    const Members* all = Find(project, name.substr(at + kMark.size()));
    if (all == nullptr) continue;
    Members members = *all;
    std::erase_if(members, [machine = name.substr(0, at)](const Member& member) {
      return !absl::EqualsIgnoreCase(member.machine_id, machine) &&
             !absl::EqualsIgnoreCase(member.machine_name, machine);
    });
    return members;
  }
  return std::nullopt;
}

}  // namespace uc
