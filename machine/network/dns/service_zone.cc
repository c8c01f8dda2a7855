#include "machine/network/dns/service_zone.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/dns/shared_names.h"

namespace uc::dns {
namespace {

using Member = routes::RoutingTable::Member;

const routes::Networks& NetworksOf(const routes::RoutingTable& routes, Ipv4Address address) {
  static const routes::Networks* const kNone = new routes::Networks();
  const routes::Networks* found = routes.networks.Find(address);
  return found == nullptr ? *kNone : *found;
}

// Splits a name at its last dot. The second part is empty if the name has no dot.
std::pair<absl::string_view, std::string> SplitLastLabel(absl::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == absl::string_view::npos) return {name, ""};
  return {name.substr(0, dot), std::string(name.substr(dot + 1))};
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

// Returns `client` and then the other replicas of its release, or nothing if `client` is none of
// the service's replicas. On the host's network, the newest of several replicas counts.
std::vector<Ipv4Address> OwnRelease(const routes::NamedService& service, Ipv4Address client) {
  const auto own = std::ranges::find(service.replicas.rbegin(), service.replicas.rend(), client,
                                     &routes::NamedService::Replica::address);
  if (own == service.replicas.rend()) return {};
  std::vector<Ipv4Address> addresses = {client};
  for (const routes::NamedService::Replica& replica : service.replicas) {
    if (replica.release == own->release && replica.address != client)
      addresses.push_back(replica.address);
  }
  return addresses;
}

// Answers for a plain name. Of several services that share an alias, those that serve are given.
Answer AnswerWith(const std::vector<routes::NamedService>& services, RecordType type,
                  const routes::RoutingTable& routes, Ipv4Address client) {
  std::vector<const routes::NamedService*> reachable;
  for (const routes::NamedService& service : services) {
    if (std::vector<Ipv4Address> own = OwnRelease(service, client); !own.empty())
      return type == RecordType::kA ? Answer{.addresses = std::move(own)} : Answer();
    if (routes::CanReach(NetworksOf(routes, client), service.networks))
      reachable.push_back(&service);
  }
  if (reachable.empty()) return {.code = ResponseCode::kNoSuchName};
  const bool any_serves = std::ranges::any_of(reachable, &routes::NamedService::serving);
  Answer answer;
  for (const routes::NamedService* service : reachable) {
    if (type == RecordType::kA && service->serving == any_serves)
      std::ranges::copy(service->addresses, std::back_inserter(answer.addresses));
  }
  return answer;
}

}  // namespace

ServiceZone::ServiceZone(std::shared_ptr<const routes::RoutingTable> routes, std::string machine_id)
    : routes_(std::move(routes)), machine_id_(std::move(machine_id)) {}

std::optional<Answer> ServiceZone::Resolve(const Question& question, Ipv4Address client) {
  const auto local = routes_->local_projects.find(client);
  const std::string client_project = local == routes_->local_projects.end() ? "" : local->second;
  absl::string_view name = question.name;
  if (auto answer = ResolveShort(client_project, question.name, question.type, client)) {
    // A name such as example.com means the internet's on the networks where it is no alias.
    const bool elsewhere = answer->code == ResponseCode::kNoSuchName &&
                           absl::StrContains(name, '.') &&
                           routes_->Find(client_project, question.name) != nullptr;
    if (!elsewhere) return answer;
  }
  if (IsInIngressZone(name)) return Answer{.code = ResponseCode::kRefused};
  // Prefixes need the suffix: a service called "app" must not hide the internet's nearest.app.
  if (!absl::ConsumeSuffix(&name, ".internal")) return ResolveExternal(client);

  // A container's resolver may add PROJECT.svc.internal to any name, from its search list.
  const auto [rest, last_label] = SplitLastLabel(name);
  const bool searched = last_label == "svc";
  if (searched) {
    const auto [asked, project] = SplitLastLabel(rest);
    if (auto answer = project == client_project
                          ? ResolveShort(project, std::string(asked), question.type, client)
                          : ResolvePlain(project, asked, question.type, client))
      return answer;
    if (const auto members = SelectFrom(project, asked, question.type))
      return AnswerWith(*members, question.type, *routes_, client);
  }
  if (const auto members = SelectFrom(client_project, name, question.type))
    return AnswerWith(*members, question.type, *routes_, client);
  // Clouds have their own names under .internal, such as HOST.ec2.internal.
  const bool has_prefix = absl::StartsWith(name, "rr.") || absl::StartsWith(name, "nearest.") ||
                          absl::StrContains(name, ".m.");
  if (!last_label.empty() && !searched && !has_prefix && !routes_->names.contains(last_label))
    return ResolveExternal(client);
  return Answer{.code = ResponseCode::kNoSuchName};
}

std::optional<Answer> ServiceZone::ResolveShort(const std::string& project, const std::string& name,
                                                RecordType type, Ipv4Address client) const {
  if (auto answer = ResolvePlain(project, name, type, client)) return answer;
  const auto links = routes_->external_links.find(client);
  const bool linked = links != routes_->external_links.end() && links->second.contains(name);
  const NameHolders holders = FindOnNetworks(*routes_, NetworksOf(*routes_, client),
                                             linked ? links->second.at(name) : name);
  if (holders.empty() && !linked) return ResolveWithNetwork(project, name, type, client);
  // Picking one of several projects could send production's traffic to staging.
  if (holders.size() != 1) return Answer{.code = ResponseCode::kNoSuchName};
  return AnswerWith(holders.begin()->second, type, *routes_, client);
}

std::optional<Answer> ServiceZone::ResolveWithNetwork(const std::string& project,
                                                      const std::string& name, RecordType type,
                                                      Ipv4Address client) const {
  for (const std::string& network : NetworksOf(*routes_, client)) {
    // NAME.internal has uc's own meaning.
    if (network == "internal" || !absl::EndsWithIgnoreCase(name, "." + network)) continue;
    const NameHolders holders =
        FindOnNetworks(*routes_, {network}, name.substr(0, name.size() - network.size() - 1));
    const auto holder = holders.size() == 1 ? holders.begin() : holders.find(project);
    if (holder != holders.end()) return AnswerWith(holder->second, type, *routes_, client);
  }
  return std::nullopt;
}

std::optional<Answer> ServiceZone::ResolvePlain(const std::string& project, absl::string_view name,
                                                RecordType type, Ipv4Address client) const {
  if (const auto* services = routes_->named_services.Find({project, std::string(name)}))
    return AnswerWith(*services, type, *routes_, client);
  // A service that has no address yet answers with its replicas, as "tasks." always does.
  for (const absl::string_view service : {name, absl::StripPrefix(name, "tasks.")}) {
    if (const Members* members = routes_->Find(project, std::string(service)))
      return AnswerWith(*members, type, *routes_, client);
  }
  return std::nullopt;
}

std::optional<ServiceZone::Members> ServiceZone::SelectFrom(const std::string& home,
                                                            absl::string_view name,
                                                            RecordType type) {
  if (std::optional<Members> members = Select(home, name, type)) return members;
  const auto [rest, project] = SplitLastLabel(name);
  return project.empty() ? std::nullopt : Select(project, rest, type);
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
