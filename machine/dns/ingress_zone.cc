#include "machine/dns/ingress_zone.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace uc {
namespace {

constexpr absl::string_view kZone = "._uc";
constexpr absl::string_view kBackendZone = ".a._uc";
constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

// "HOST.h80._uc" becomes ".h80._uc", which is the question for an empty hostname.
std::string WithoutHostname(absl::string_view name) {
  const size_t dot = absl::StripSuffix(name, kZone).rfind('.');
  return std::string(dot == absl::string_view::npos ? name : name.substr(dot));
}

DnsAnswer AddressOfBackend(absl::string_view label, DnsType type) {
  const absl::StatusOr<Ipv4Address> address =
      Ipv4Address::Parse(absl::StrReplaceAll(label, {{"-", "."}}));
  if (!address.ok()) return {.code = DnsCode::kNoSuchName};
  if (type != DnsType::kA) return {};
  return {.addresses = {*address}};
}

}  // namespace

std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname) {
  return absl::StrCat(hostname, https ? ".s" : ".h", port, kZone);
}

std::string CertificateQuestion(absl::string_view hostname) {
  return absl::StrCat(hostname, ".cert", kZone);
}

std::string BackendName(Ipv4Address address) {
  return absl::StrCat(absl::StrReplaceAll(address.ToString(), {{".", "-"}}), kBackendZone);
}

bool IsInIngressZone(absl::string_view name) { return absl::EndsWith(name, kZone); }

IngressZone::IngressZone(const RoutingTable& routes) {
  // Plain sites come first in the table, so one that exists keeps its place from a redirect.
  for (const auto& [site, backends] : routes.sites) {
    const std::string hostname = absl::AsciiStrToLower(site.hostname);
    entries_[SiteQuestion(site.https, site.port, hostname)].backends =
        backends.empty() ? std::vector{kNoReplicaBackend} : backends;
    if (!site.https) continue;
    entries_[CertificateQuestion(hostname)].backends = {kAllowedBackend};
    const bool has_usual_port = routes.sites.contains({true, kHttpsPort, site.hostname});
    entries_.try_emplace(SiteQuestion(false, kHttpPort, hostname),
                         Entry{{RedirectBackend(has_usual_port ? kHttpsPort : site.port)}});
  }
}

std::optional<DnsAnswer> IngressZone::Resolve(const DnsQuestion& question, Ipv4Address /*asker*/) {
  absl::string_view name = question.name;
  if (!IsInIngressZone(name)) return DnsAnswer{.code = DnsCode::kNoSuchName};
  if (absl::ConsumeSuffix(&name, kBackendZone)) return AddressOfBackend(name, question.type);
  DnsAnswer answer;
  if (question.type != DnsType::kSrv) return answer;
  for (const Backend& backend : BackendsFor(question.name)) {
    answer.services.push_back({BackendName(backend.address), backend.port});
  }
  return answer;
}

std::vector<Backend> IngressZone::BackendsFor(const std::string& name) {
  auto found = entries_.find(name);
  if (found == entries_.end()) found = entries_.find(WithoutHostname(name));
  if (found == entries_.end()) return {kNotFoundBackend};
  Entry& entry = found->second;
  std::vector<Backend> chosen(std::min(entry.backends.size(), kMaxBackendsPerAnswer));
  for (Backend& backend : chosen) backend = entry.backends[entry.next++ % entry.backends.size()];
  return chosen;
}

}  // namespace uc
