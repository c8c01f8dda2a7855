#include "resolver/hostnames.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "resolver/checks.h"
#include "resolver/names.h"
#include "resolver/notice.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

struct HostnameOwner {
  std::string ToString() const { return absl::StrCat(service, ".", project); }
  bool operator==(const HostnameOwner&) const = default;

  std::string project;
  std::string service;
};

// Maps each hostname to the service that will own it after the deployment.
using HostnameOwners = std::map<std::string, HostnameOwner>;

HostnameOwners FindHostnameOwners(const v1::Deployment& deployment,
                                  const v1::ResolveContext& context) {
  HostnameOwners owners;
  for (const auto& [hostname, owner] : context.hostnames()) {
    owners[hostname] = {.project = owner.project(), .service = owner.service()};
  }
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::PortSpec& port : spec.ports()) {
      if (BorrowsHostname(port, deployment.project(), spec.name())) continue;
      // A hostname can move within a project. The daemon refuses to take one from another project.
      const auto existing = owners.find(port.hostname());
      if (existing == owners.end() || existing->second.project == deployment.project()) {
        owners[port.hostname()] = {.project = deployment.project(), .service = spec.name()};
      }
    }
  }
  return owners;
}

std::string LabelOf(const HostnameOwner& service) {
  const std::string label = ToDnsLabel(service.service);
  return label.empty() ? "service" : label;
}

// Returns NAME-PROJECT, with both parts shortened if they do not fit into one DNS label.
std::string LabelWithProject(const HostnameOwner& service) {
  constexpr size_t kRoom = 62;
  const std::string name = LabelOf(service);
  const std::string project = ToDnsLabel(
      service.project.substr(0, std::max(kRoom / 2, kRoom - std::min(kRoom, name.size()))));
  return absl::StrCat(ToDnsLabel(name.substr(0, kRoom - project.size())), "-", project);
}

// Returns the service's generated hostname, and records it in `owners`.
absl::StatusOr<std::string> ClaimHostname(const HostnameOwner& service, const std::string& domain,
                                          HostnameOwners& owners,
                                          std::vector<v1::Notice>& notices) {
  const std::string plain = absl::StrCat(LabelOf(service), ".", domain);
  const std::string qualified = absl::StrCat(LabelWithProject(service), ".", domain);
  for (const std::string& hostname : {plain, qualified}) {
    const auto existing = owners.find(hostname);
    if (existing != owners.end() && existing->second == service) return hostname;
  }
  if (owners.emplace(plain, service).second) return plain;
  const std::string clash = absl::StrCat(plain, " belongs to ", owners[plain].ToString());
  if (!owners.emplace(qualified, service).second) {
    return absl::AlreadyExistsError(
        absl::StrCat(clash, " and ", qualified, " to ", owners[qualified].ToString(),
                     "; rename the service, or give its port another hostname under ", domain));
  }
  notices.push_back(MakeNotice(v1::Notice::LEVEL_NOTE, service.service,
                               absl::StrCat(clash, ", so this service gets ", qualified)));
  return qualified;
}

// Returns whether the port leads to the service, and has no hostname under `domain` yet.
bool WantsClusterHostname(const v1::PortSpec& port, const std::string& domain) {
  return IsProxiedSite(port) && port.hostname() != domain &&
         !absl::EndsWith(port.hostname(), "." + domain);
}

absl::Status RequireHostnames(const v1::ServiceSpec& spec) {
  for (const v1::PortSpec& port : spec.ports()) {
    if (!IsHttp(port) || !port.hostname().empty()) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "the port ", FormatPort(port), " has no hostname, and the cluster has no domain: set one ",
        "with `uc dns set DOMAIN`, or write app.example.com", port.path().empty() ? ":" : "",
        FormatPort(port)));
  }
  return absl::OkStatus();
}

// Publishes the first eligible port of each protocol and path under `hostname`.
absl::Status PublishUnder(const std::string& hostname, const std::string& domain,
                          v1::ServiceSpec& spec) {
  std::map<std::pair<v1::PortSpec::Protocol, std::string>, v1::PortSpec> winners;
  bool redirected = false;
  for (const v1::PortSpec& port : spec.ports()) {
    if (port.hostname() != hostname) continue;
    if (IsRedirect(port)) {
      redirected = true;
    } else {
      winners.emplace(std::pair(port.protocol(), port.path()), port);
    }
  }
  google::protobuf::RepeatedPtrField<v1::PortSpec> ports;
  for (const v1::PortSpec& port : spec.ports()) {
    if (!IsHttp(port) || !port.hostname().empty()) *ports.Add() = port;
    if (!WantsClusterHostname(port, domain) || (redirected && !port.hostname().empty())) continue;
    v1::PortSpec published = port;
    published.set_hostname(hostname);
    const auto [winner, first] =
        winners.emplace(std::pair(port.protocol(), port.path()), published);
    if (first) {
      *ports.Add() = published;
    } else if (port.hostname().empty() && FormatPort(winner->second) != FormatPort(published)) {
      return checks::Invalid("the port ", FormatPort(port),
                             " needs a hostname of its own: ", hostname, port.path(),
                             " already leads to container port ", winner->second.container_port());
    }
  }
  *spec.mutable_ports() = std::move(ports);
  return absl::OkStatus();
}

absl::Status ExpandServiceHostnames(v1::ServiceSpec& spec, const std::string& project,
                                    const std::string& domain, HostnameOwners& owners,
                                    std::vector<v1::Notice>& notices) {
  // A service with a Caddyfile snippet names its own sites.
  if (!spec.caddyfile().empty()) return absl::OkStatus();
  if (domain.empty()) return RequireHostnames(spec);
  if (std::ranges::none_of(spec.ports(), [&](const v1::PortSpec& port) {
        return WantsClusterHostname(port, domain);
      })) {
    return absl::OkStatus();
  }
  UC_ASSIGN_OR_RETURN(
      const std::string hostname,
      ClaimHostname({.project = project, .service = spec.name()}, domain, owners, notices));
  return PublishUnder(hostname, domain, spec);
}

}  // namespace

bool IsPrivateHostname(absl::string_view hostname) {
  const size_t dot = hostname.rfind('.');
  const auto endings = {"alt",         "arpa",      "corp",    "example", "home",
                        "internal",    "intranet",  "invalid", "lan",     "local",
                        "localdomain", "localhost", "private", "test"};
  return dot == absl::string_view::npos ||
         std::ranges::find(endings, hostname.substr(dot + 1)) != endings.end();
}

bool BorrowsHostname(const v1::PortSpec& port, const std::string& project,
                     const std::string& service) {
  if (port.path().empty()) return false;
  const HostnameOwner owner = {.project = project, .service = service};
  const std::string label = port.hostname().substr(0, port.hostname().find('.'));
  return label != LabelOf(owner) && label != LabelWithProject(owner);
}

absl::Status ExpandHostnames(v1::Deployment& deployment, const v1::ResolveContext& context,
                             std::vector<v1::Notice>& notices) {
  HostnameOwners owners = FindHostnameOwners(deployment, context);
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    UC_RETURN_IF_ERROR(Annotate(ExpandServiceHostnames(spec, deployment.project(),
                                                       context.cluster_domain(), owners, notices),
                                absl::StrCat("service ", spec.name())));
  }
  return absl::OkStatus();
}

}  // namespace uc
