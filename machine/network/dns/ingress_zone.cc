#include "machine/network/dns/ingress_zone.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace uc::dns {
namespace {

constexpr absl::string_view kZone = "._uc";
constexpr absl::string_view kBackendZone = ".a._uc";
constexpr absl::string_view kPoolLookupPrefix = ".v";
constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

// Turns "HOST.h80._uc" into ".h80._uc", which is the question for an empty hostname.
std::string WithoutHostname(absl::string_view name) {
  const size_t dot = absl::StripSuffix(name, kZone).rfind('.');
  return std::string(dot == absl::string_view::npos ? name : name.substr(dot));
}

Answer AddressOfBackend(absl::string_view label, RecordType type) {
  const absl::StatusOr<Ipv4Address> address =
      Ipv4Address::Parse(absl::StrReplaceAll(label, {{"-", "."}}));
  if (!address.ok()) return {.code = ResponseCode::kNoSuchName};
  if (type != RecordType::kA) return {};
  return {.addresses = {*address}};
}

std::vector<routes::Backend> NextBackends(const std::vector<routes::Backend>& backends,
                                          size_t& next) {
  std::vector<routes::Backend> chosen(
      std::min(backends.size(), IngressZone::kMaxBackendsPerAnswer));
  for (routes::Backend& backend : chosen) backend = backends[next++ % backends.size()];
  return chosen;
}

}  // namespace

std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname) {
  return absl::StrCat(hostname, https ? ".s" : ".h", port, kZone);
}

std::string PoolLookupQuestion(bool https, uint16_t port, absl::string_view hostname) {
  return absl::StrCat(hostname, kPoolLookupPrefix, SiteQuestion(https, port, "").substr(1));
}

std::string PoolQuestion(absl::string_view pool, absl::string_view port) {
  return absl::StrCat("p", port, ".", pool);
}

std::string BackendName(Ipv4Address address) {
  return absl::StrCat(absl::StrReplaceAll(address.ToString(), {{".", "-"}}), kBackendZone);
}

bool IsInIngressZone(absl::string_view name) { return absl::EndsWith(name, kZone); }

IngressZone::IngressZone(const routes::RoutingTable& routes) {
  // Plain HTTP sites come first in the table, so a redirect never displaces one.
  for (const auto& [site, backends] : routes.sites) {
    const std::string hostname = absl::AsciiStrToLower(site.hostname);
    const std::string question = SiteQuestion(site.https, site.port, hostname);
    entries_[question].backends = backends.empty() ? std::vector{kNoReplicaBackend} : backends;
    if (!backends.empty()) pools_[routes::PoolName("", question)].backends = backends;
    if (!site.https) continue;
    const bool has_usual_port = routes.sites.contains({true, kHttpsPort, site.hostname});
    entries_.try_emplace(SiteQuestion(false, kHttpPort, hostname),
                         Entry{{RedirectBackend(has_usual_port ? kHttpsPort : site.port)}});
  }
  for (const auto& [project, names] : routes.names) {
    for (const auto& [name, members] : names) {
      std::vector<routes::Backend>& pool = pools_[routes::PoolName(project, name)].backends;
      for (const routes::RoutingTable::Member& member : members) pool.push_back({member.address});
    }
  }
  for (const auto& [service, backends] : routes.snippet_backends) {
    const std::string pool = routes::PoolName(service.first, service.second);
    for (const routes::Backend& backend : backends) {
      pools_[PoolQuestion(pool, absl::StrCat(backend.port))].backends.push_back(backend);
    }
  }
}

Answer IngressZone::Resolve(const Question& question) {
  absl::string_view name = question.name;
  if (!IsInIngressZone(name)) return {.code = ResponseCode::kNoSuchName};
  if (absl::ConsumeSuffix(&name, kBackendZone)) return AddressOfBackend(name, question.type);
  if (question.type == RecordType::kSrv) return AnswerForSite(question.name);
  if (question.type != RecordType::kA) return {};
  if (absl::EndsWith(name, kPoolLookupZone)) return {.addresses = {kAlwaysOkBackend.address}};
  return AnswerForPool(name);
}

Answer IngressZone::AnswerForPool(absl::string_view name) {
  const size_t dot = name.find('.');
  // Prefer the replicas that are known to have the port, and fall back to the whole pool.
  auto pool = pools_.find(std::string(name));
  if (pool == pools_.end()) pool = pools_.find(std::string(name.substr(dot + 1)));
  uint32_t port = 0;
  if (pool == pools_.end() || !absl::SimpleAtoi(name.substr(1, dot - 1), &port)) return {};
  std::vector<routes::Backend> backends = pool->second.backends;
  std::erase_if(backends,
                [&](const routes::Backend& one) { return one.port != 0 && one.port != port; });
  Answer answer;
  for (const routes::Backend& backend : NextBackends(backends, pool->second.next)) {
    answer.addresses.push_back(backend.address);
  }
  return answer;
}

Answer IngressZone::AnswerForSite(std::string name) {
  const size_t listener = name.size() - WithoutHostname(name).size();
  const bool pool_lookup = absl::StartsWith(name.substr(listener), kPoolLookupPrefix);
  if (pool_lookup) name.erase(listener + 1, 1);
  auto found = entries_.find(name);
  if (found == entries_.end()) found = entries_.find(WithoutHostname(name));
  const std::vector<routes::Backend> backends =
      found == entries_.end() ? std::vector{kNotFoundBackend}
                              : NextBackends(found->second.backends, found->second.next);
  Answer answer;
  if (const std::string pool =
          pool_lookup && found != entries_.end() ? routes::PoolName("", found->first) : "";
      pools_.contains(pool)) {
    answer.services.push_back(
        {absl::StrCat(PoolQuestion(pool, absl::StrCat(backends.back().port)), kPoolLookupZone),
         kAlwaysOkBackend.port});
    return answer;
  }
  for (const routes::Backend& backend : backends) {
    answer.services.push_back({BackendName(backend.address), backend.port});
  }
  return answer;
}

}  // namespace uc::dns
