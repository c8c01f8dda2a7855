#include "machine/network/dns/service_zone.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "machine/network/dns/ingress_zone.h"

namespace uc::dns {
namespace {

using Member = routes::RoutingTable::Member;

const routes::Networks& NetworksOf(const routes::RoutingTable& routes, Ipv4Address address) {
  static const routes::Networks* const kNone = new routes::Networks();
  const routes::Networks* found = routes.networks.Find(address);
  return found == nullptr ? *kNone : *found;
}

// Answers with the members that share a network with the client. If the name has members but the
// client can reach none of them, the name does not exist for that client.
Answer AnswerWith(const std::vector<Member>& members, RecordType type,
                  const routes::RoutingTable& routes, Ipv4Address client) {
  Answer answer;
  for (const Member& member : members) {
    if (routes::CanReach(NetworksOf(routes, client), NetworksOf(routes, member.address))) {
      answer.addresses.push_back(member.address);
    }
  }
  if (answer.addresses.empty() && !members.empty()) return {.code = ResponseCode::kNoSuchName};
  return type == RecordType::kA ? answer : Answer();
}

}  // namespace

ServiceZone::ServiceZone(std::shared_ptr<const routes::RoutingTable> routes, std::string machine_id)
    : routes_(std::move(routes)), machine_id_(std::move(machine_id)) {}

std::optional<Answer> ServiceZone::Resolve(const Question& question, Ipv4Address client) {
  const auto local = routes_->local_projects.find(client);
  const std::string client_project = local == routes_->local_projects.end() ? "" : local->second;
  absl::string_view name = question.name;
  if (const Members* members = routes_->Find(client_project, question.name))
    return AnswerWith(*members, question.type, *routes_, client);
  if (IsInIngressZone(name)) return Answer{.code = ResponseCode::kRefused};
  // Prefixes need the suffix: a service called "app" must not hide the internet's nearest.app.
  if (!absl::ConsumeSuffix(&name, ".internal")) return ResolveExternal(client);

  if (const auto members = Select(client_project, name, question.type)) {
    return AnswerWith(*members, question.type, *routes_, client);
  }
  if (const size_t dot = name.rfind('.'); dot != absl::string_view::npos) {
    const std::string project(name.substr(dot + 1));
    if (const auto members = Select(project, name.substr(0, dot), question.type)) {
      return AnswerWith(*members, question.type, *routes_, client);
    }
    // Clouds have their own names under .internal, such as HOST.ec2.internal.
    const bool has_prefix = absl::StartsWith(name, "rr.") || absl::StartsWith(name, "nearest.") ||
                            absl::StrContains(name, ".m.");
    if (!has_prefix && !routes_->names.contains(project)) return ResolveExternal(client);
  }
  return Answer{.code = ResponseCode::kNoSuchName};
}

std::optional<Answer> ServiceZone::ResolveExternal(Ipv4Address client) const {
  // A forwarded question would let a container on an internal network reach the outside.
  if (!routes_->own_name_servers.contains(client) && !routes_->internal.contains(client))
    return std::nullopt;
  return Answer{.code = ResponseCode::kRefused};
}

std::optional<ServiceZone::Members> ServiceZone::Select(const std::string& project,
                                                        absl::string_view name, RecordType type) {
  const auto find = [&](absl::string_view rest) {
    return routes_->Find(project, std::string(rest));
  };
  if (const Members* all = find(name)) return *all;

  if (const Members* all = find(absl::StripPrefix(name, "rr."))) {
    Members members = *all;
    // Resolvers ask for A and AAAA together. If both advanced the rotation, two replicas would
    // never swap places.
    if (type == RecordType::kA && !members.empty()) {
      const auto first = static_cast<ptrdiff_t>(rotations_[all]++ % members.size());
      std::rotate(members.begin(), members.begin() + first, members.end());
    }
    return members;
  }

  if (const Members* all = find(absl::StripPrefix(name, "nearest."))) {
    Members members = *all;
    std::stable_partition(members.begin(), members.end(),
                          [&](const Member& member) { return member.machine_id == machine_id_; });
    return members;
  }

  constexpr absl::string_view kMachineSeparator = ".m.";
  for (size_t at = name.find(kMachineSeparator); at != absl::string_view::npos;
       at = name.find(kMachineSeparator, at + 1)) {
    const Members* all = find(name.substr(at + kMachineSeparator.size()));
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

}  // namespace uc::dns
