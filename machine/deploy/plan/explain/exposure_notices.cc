#include "machine/deploy/plan/explain/exposure_notices.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "resolver/hostnames.h"
#include "resolver/notice.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

constexpr char kReloads[] =
    " reloads the ingress on every machine, which closes open WebSockets and can fail requests";

bool IsSite(const v1::PortSpec& port) { return IsHttp(port) && !port.hostname().empty(); }

// Describes where the port can be reached from outside. Empty for a port on the loopback address.
std::string PublicEndpoint(const v1::PortSpec& port) {
  const uint16_t number = PublishedPort(port);
  if (IsSite(port)) {
    const bool https = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS;
    return absl::StrCat(https ? "https://" : "http://", port.hostname(),
                        number == (https ? 443 : 80) ? "" : absl::StrCat(":", number));
  }
  const std::string& address = port.host_address();
  if (address.starts_with("127.") || address == "::1") return "";
  const bool udp = port.protocol() == v1::PortSpec::PROTOCOL_UDP;
  const std::string name = absl::StrCat(udp ? "UDP" : "TCP", " port ", number);
  if (port.mode() != v1::PortSpec::MODE_HOST) return name + " on every machine";
  return absl::StrCat(name, " on ", address.empty() ? "the machines of its replicas" : address);
}

// Returns the ports that Caddy listens on for the service, other than 80 and 443.
std::set<uint16_t> ExtraListenerPorts(const v1::ServiceSpec& spec) {
  std::set<uint16_t> numbers;
  for (const v1::PortSpec& port : spec.ports()) {
    if (IsHttp(port)) numbers.insert(PublishedPort(port));
  }
  numbers.erase(80);
  numbers.erase(443);
  return numbers;
}

std::vector<std::string> ReloadWarnings(const v1::ServiceSpec& before, const v1::ServiceSpec& after,
                                        const ClusterState& observed) {
  if (std::ranges::none_of(observed.machines, &ObservedMachine::ingress)) return {};
  if (before.caddyfile() != after.caddyfile()) {
    const char* verb = after.caddyfile().empty() ? "removing" : "changing";
    return {absl::StrCat(before.caddyfile().empty() ? "adding" : verb, " its x-caddy", kReloads)};
  }
  const auto holders = [&](uint16_t number) {
    std::set<std::string> names;
    for (const Claim& claim : observed.claims) {
      if (IsHttp(claim.port) && PublishedPort(claim.port) == number) {
        names.insert(absl::StrCat(claim.project, "/", claim.service));
      }
    }
    return names.size();
  };
  std::vector<std::string> reloads;
  const std::set<uint16_t> wanted = ExtraListenerPorts(after);
  for (const uint16_t number : wanted) {
    if (holders(number) == 0) reloads.push_back(absl::StrCat("opening port ", number, kReloads));
  }
  for (const uint16_t number : ExtraListenerPorts(before)) {
    if (!wanted.contains(number) && holders(number) <= 1) {
      reloads.push_back(absl::StrCat("closing port ", number, kReloads));
    }
  }
  return reloads;
}

}  // namespace

std::vector<v1::Notice> ExposureNotices(const v1::ServiceSpec* spec, const std::string& name,
                                        const ClusterState& observed) {
  const v1::ServiceSpec& none = v1::ServiceSpec::default_instance();
  const v1::ServiceSpec* committed = CommittedSpec(observed, name);
  const v1::ServiceSpec& before = committed == nullptr ? none : *committed;
  const v1::ServiceSpec& after = spec == nullptr ? none : *spec;
  std::vector<v1::Notice> notices;
  const auto add = [&](v1::Notice::Level level, std::string message) {
    notices.push_back(MakeNotice(level, name, std::move(message)));
  };

  // The newly public sites, and the other newly public endpoints.
  std::set<std::string> sites;
  std::set<std::string> endpoints;
  for (const v1::PortSpec& port : after.ports()) {
    const std::string endpoint = PublicEndpoint(port);
    if (!endpoint.empty() && std::ranges::count(before.ports(), endpoint, PublicEndpoint) == 0)
      (IsSite(port) ? sites : endpoints).insert(endpoint);
  }
  if (!sites.empty()) {
    add(v1::Notice::LEVEL_NOTE, "it becomes public at " + absl::StrJoin(sites, ", "));
  }
  const auto untrusted = [&](const v1::PortSpec& port) {
    return port.protocol() == v1::PortSpec::PROTOCOL_HTTPS &&
           sites.contains(PublicEndpoint(port)) && !IsPrivateHostname(port.hostname());
  };
  if (!observed.acme && std::ranges::any_of(after.ports(), untrusted)) {
    add(v1::Notice::LEVEL_WARNING,
        "browsers do not trust the cluster's own certificates; for ones that they do: "
        "uc caddy deploy --acme-ca letsencrypt");
  }
  if (!endpoints.empty()) {
    add(v1::Notice::LEVEL_WARNING,
        absl::StrCat("it becomes public, whatever ufw says, at ", absl::StrJoin(endpoints, ", ")));
  }
  for (const std::string& reload : ReloadWarnings(before, after, observed)) {
    add(v1::Notice::LEVEL_WARNING, reload);
  }
  if (before.caddyfile() != after.caddyfile() && absl::StrContains(after.caddyfile(), "health_")) {
    add(v1::Notice::LEVEL_NOTE,
        "Caddy's active health checks do not apply to {{upstreams}}: the service's own decides");
  }
  return notices;
}

}  // namespace uc::plan
