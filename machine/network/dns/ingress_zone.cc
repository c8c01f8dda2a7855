#include "machine/network/dns/ingress_zone.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace uc::dns {

bool IsInIngressZone(absl::string_view name) { return absl::EndsWith(name, kIngressZone); }

std::string PoolQuestion(absl::string_view pool, absl::string_view port) {
  return absl::StrCat("p", port, ".", pool);
}

IngressZone::IngressZone(const routes::RoutingTable& routes) {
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
  const std::string& name = question.name;
  if (!IsInIngressZone(name)) return {.code = ResponseCode::kNoSuchName};
  if (question.type != RecordType::kA) return {};
  // Prefer the replicas that are known to have the port, and fall back to the whole pool.
  auto pool = pools_.find(name);
  if (pool == pools_.end()) pool = pools_.find(name.substr(name.find('.') + 1));
  if (pool == pools_.end()) return {};
  Answer answer;
  for (const routes::Backend& backend : pool->second.Next())
    answer.addresses.push_back(backend.address);
  return answer;
}

}  // namespace uc::dns
