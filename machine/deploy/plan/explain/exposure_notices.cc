#include "machine/deploy/plan/explain/exposure_notices.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/claims.h"
#include "resolver/hostnames.h"
#include "resolver/http_options.h"
#include "resolver/notice.h"
#include "resolver/port_syntax.h"

namespace uc::plan {
namespace {

bool IsSite(const v1::PortSpec& port) { return IsHttp(port) && !port.hostname().empty(); }

// Describes where the port can be reached from outside. Empty for a port on the loopback address.
std::string PublicEndpoint(const v1::PortSpec& port) {
  const uint16_t number = PublishedPort(port);
  if (IsSite(port)) {
    const bool https = port.protocol() == v1::PortSpec::PROTOCOL_HTTPS;
    return absl::StrCat(https ? "https://" : "http://", port.hostname(),
                        number == (https ? 443 : 80) ? "" : absl::StrCat(":", number), port.path());
  }
  const std::string& address = port.host_address();
  if (address.starts_with("127.") || address == "::1") return "";
  const bool udp = port.protocol() == v1::PortSpec::PROTOCOL_UDP;
  const std::string name = absl::StrCat(udp ? "UDP" : "TCP", " port ", number);
  if (port.mode() != v1::PortSpec::MODE_HOST) return name + " on every machine";
  return absl::StrCat(name, " on ", address.empty() ? "the machines of its replicas" : address);
}

std::string ReloadWarning(const v1::ServiceSpec& before, const v1::ServiceSpec& after) {
  const char* verb = after.caddyfile().empty() ? "removing" : "changing";
  return absl::StrCat(before.caddyfile().empty() ? "adding" : verb,
                      " its x-caddy reloads Caddy, which closes the open WebSockets of the sites "
                      "that have a snippet, and can fail their requests");
}

bool SendsPasswordsUnencrypted(const v1::ServiceSpec& spec) {
  const auto is_plain = [](const v1::PortSpec& port) {
    return IsProxiedSite(port) && port.protocol() == v1::PortSpec::PROTOCOL_HTTP;
  };
  return spec.http().has_basic_auth() && std::ranges::any_of(spec.ports(), is_plain);
}

// Returns a warning for each way in which the service's sites become less protected.
std::vector<std::string> AccessWarnings(const v1::ServiceSpec& before,
                                        const v1::ServiceSpec& after) {
  std::vector<std::string> warnings;
  if (!HasSite(after)) return warnings;
  if (before.http().has_basic_auth() && !after.http().has_basic_auth())
    warnings.emplace_back("it loses its x-http.basic_auth, so its sites ask for no password");
  if (!before.http().allow().empty() && after.http().allow().empty())
    warnings.emplace_back("it loses its x-http.allow, so its sites answer every address");
  if (SendsPasswordsUnencrypted(after) && !SendsPasswordsUnencrypted(before))
    warnings.emplace_back("its http site gets passwords unencrypted; publish it as https");
  return warnings;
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
        "uc ingress deploy --acme-ca letsencrypt");
  }
  if (!endpoints.empty()) {
    add(v1::Notice::LEVEL_WARNING,
        absl::StrCat("it becomes public, whatever ufw says, at ", absl::StrJoin(endpoints, ", ")));
  }
  const bool has_ingress = std::ranges::any_of(observed.machines, &ObservedMachine::ingress);
  for (const v1::PortSpec& port : after.ports()) {
    if (!has_ingress || !IsDefaultRoute(port) || !endpoints.contains(PublicEndpoint(port)))
      continue;
    add(v1::Notice::LEVEL_NOTE, absl::StrCat("the ingress keeps port ", PublishedPort(port),
                                             ", and passes it what no site claims"));
  }
  for (const std::string& warning : AccessWarnings(before, after))
    add(v1::Notice::LEVEL_WARNING, warning);
  if (has_ingress && before.caddyfile() != after.caddyfile())
    add(v1::Notice::LEVEL_WARNING, ReloadWarning(before, after));
  if (before.caddyfile() != after.caddyfile() && absl::StrContains(after.caddyfile(), "health_")) {
    add(v1::Notice::LEVEL_NOTE,
        "Caddy's active health checks do not apply to {{upstreams}}: the service's own decides");
  }
  return notices;
}

}  // namespace uc::plan
