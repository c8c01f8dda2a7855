#include "machine/network/dns/released_caddy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "machine/host/process/managed_process.h"
#include "machine/network/dns/ingress_zone.h"

namespace uc::dns {
namespace {

constexpr absl::string_view kBackendZone = ".a._uc";
constexpr absl::string_view kPoolLookupPrefix = ".v";
constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

// Turns "HOST.h80._uc" into ".h80._uc", which is the question for an empty hostname.
std::string WithoutHostname(absl::string_view name) {
  const size_t dot = absl::StripSuffix(name, kIngressZone).rfind('.');
  return std::string(dot == absl::string_view::npos ? name : name.substr(dot));
}

Answer AddressOfBackend(absl::string_view label, RecordType type) {
  const absl::StatusOr<Ipv4Address> address =
      Ipv4Address::Parse(absl::StrReplaceAll(label, {{"-", "."}}));
  if (!address.ok()) return {.code = ResponseCode::kNoSuchName};
  if (type != RecordType::kA) return {};
  return {.addresses = {*address}};
}

std::string PoolOfSite(const std::string& site_question, const routes::Backend& backend) {
  return PoolQuestion(routes::PoolName("", site_question), absl::StrCat(backend.port));
}

}  // namespace

ReleasedCaddy DescribeReleasedCaddy(const process::Folders& folders,
                                    const routes::RoutingTable& routes, absl::Time paused_until) {
  if (!process::ManagedProcess::IsRunning(kReleasedCaddyProcess, folders.run)) return {};
  ReleasedCaddy caddy = {.running = true, .paused_until = paused_until};
  for (const auto& [route, target] : routes.http_routes) {
    const routes::RoutingTable::Pool* pool = routes.pools.Find(target.pool);
    // That Caddy knows neither paths nor policies, so it must not serve a route that has either.
    if (pool == nullptr || !route.path.empty()) continue;
    std::vector<routes::Backend>& backends = caddy.sites[route.site];
    if (pool->policy != routes::HttpPolicy()) continue;
    for (const Ipv4Address address : pool->replicas) backends.push_back({address, pool->port});
  }
  return caddy;
}

std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname) {
  return absl::StrCat(hostname, https ? ".s" : ".h", port, kIngressZone);
}

std::string PoolLookupQuestion(bool https, uint16_t port, absl::string_view hostname) {
  return absl::StrCat(hostname, kPoolLookupPrefix, SiteQuestion(https, port, "").substr(1));
}

std::string BackendName(Ipv4Address address) {
  return absl::StrCat(absl::StrReplaceAll(address.ToString(), {{".", "-"}}), kBackendZone);
}

ReleasedCaddyZone::ReleasedCaddyZone(const ReleasedCaddy& caddy) : running_(caddy.running) {
  // Plain HTTP sites come first in the table, so a redirect never displaces one.
  for (const auto& [site, backends] : caddy.sites) {
    const std::string hostname = absl::AsciiStrToLower(site.hostname);
    const std::string question = SiteQuestion(site.https, site.port, hostname);
    sites_[question].backends = backends.empty() ? std::vector{kNoReplicaBackend} : backends;
    for (const routes::Backend& backend : backends) {
      pools_[PoolOfSite(question, backend)].backends.push_back(backend);
    }
    if (!site.https) continue;
    const bool has_usual_port = caddy.sites.contains({true, kHttpsPort, site.hostname});
    sites_.try_emplace(SiteQuestion(false, kHttpPort, hostname),
                       BackendRotation{{RedirectBackend(has_usual_port ? kHttpsPort : site.port)}});
  }
}

std::optional<Answer> ReleasedCaddyZone::Resolve(const Question& question) {
  absl::string_view name = question.name;
  if (!running_ || !IsInIngressZone(name)) return std::nullopt;
  if (absl::ConsumeSuffix(&name, kBackendZone)) return AddressOfBackend(name, question.type);
  if (question.type == RecordType::kSrv) return AnswerForSite(question.name);
  if (question.type != RecordType::kA) return std::nullopt;
  if (absl::EndsWith(name, kPoolLookupZone)) return Answer{.addresses = {kAlwaysOkBackend.address}};
  const auto pool = pools_.find(question.name);
  if (pool == pools_.end()) return std::nullopt;
  Answer answer;
  for (const routes::Backend& backend : pool->second.Next())
    answer.addresses.push_back(backend.address);
  return answer;
}

Answer ReleasedCaddyZone::AnswerForSite(std::string name) {
  const size_t listener = name.size() - WithoutHostname(name).size();
  const bool pool_lookup = absl::StartsWith(name.substr(listener), kPoolLookupPrefix);
  if (pool_lookup) name.erase(listener + 1, 1);
  auto found = sites_.find(name);
  if (found == sites_.end()) found = sites_.find(WithoutHostname(name));
  if (found == sites_.end()) {
    return {.services = {{BackendName(kNotFoundBackend.address), kNotFoundBackend.port}}};
  }
  const std::vector<routes::Backend> backends = found->second.Next();
  if (const std::string pool = pool_lookup ? PoolOfSite(found->first, backends.back()) : "";
      pools_.contains(pool)) {
    return {.services = {{absl::StrCat(pool, kPoolLookupZone), kAlwaysOkBackend.port}}};
  }
  Answer answer;
  for (const routes::Backend& backend : backends) {
    answer.services.push_back({BackendName(backend.address), backend.port});
  }
  return answer;
}

}  // namespace uc::dns
