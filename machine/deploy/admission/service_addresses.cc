#include "machine/deploy/admission/service_addresses.h"

#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/network/routes/service_addresses.h"

namespace uc::admission {
namespace {

// Probing starts at a hash of the id, so a service that is removed and deployed again usually gets
// its old address, and another service seldom does. The store is full long before the range is.
std::string FirstFreeAddress(const std::string& id, const std::set<std::string>& taken) {
  uint32_t index = 0;
  UC_CHECK(absl::SimpleHexAtoi(Sha256Hex(id).substr(0, 8), &index));
  for (;; ++index) {
    // Some programs take an address that ends in 0 or 255 for a network or a broadcast.
    if (index % 256 == 0 || index % 256 == 255) continue;
    std::string address = routes::kServiceRange.At(index % routes::kServiceRange.size()).ToString();
    if (!taken.contains(address)) return address;
  }
}

}  // namespace

std::set<std::string> UnaddressedServices(const store::ClusterView& view,
                                          const std::string& project,
                                          const v1::ProjectRecord& revision) {
  // Release 0.1.0 let a cluster's network overlap the range.
  const absl::StatusOr<Ipv4Prefix> network = Ipv4Prefix::Parse(view.settings.Get("").network());
  if (network.ok() && network->Overlaps(routes::kServiceRange)) return {};
  std::set<std::string> services;
  for (const auto& [service, spec_revision] : revision.services()) {
    if (!view.service_addresses.rows.contains(absl::StrCat(project, "/", service)))
      services.insert(service);
  }
  return services;
}

std::vector<store::Transaction::Put> AllocateAddresses(const store::ClusterView& view,
                                                       const store::Codec& codec,
                                                       const v1::RolloutRecord& rollout) {
  const std::set<std::string> services =
      UnaddressedServices(view, rollout.project(), rollout.target());
  if (services.empty()) return {};
  std::set<std::string> taken;
  for (const auto& [id, row] : view.service_addresses.rows) taken.insert(row.value.address());
  std::vector<store::Transaction::Put> puts;
  for (const std::string& service : services) {
    // The rest get their addresses from the project's next rollout.
    if (puts.size() == store::Transaction::kMaxWrites / 2) break;
    const std::string id = absl::StrCat(rollout.project(), "/", service);
    v1::ServiceAddress row;
    row.set_address(*taken.insert(FirstFreeAddress(id, taken)).first);
    puts.push_back(codec.Put(store::keys::kServiceAddresses + id, row));
  }
  return puts;
}

std::vector<store::Transaction::Delete> ReleaseAddresses(const store::ClusterView& view,
                                                         const v1::RolloutRecord& rollout) {
  const v1::Outcome::Result result = rollout.outcome().result();
  // A paused rollout may be resumed, and then needs the addresses of its new services.
  if (result == v1::Outcome::RESULT_PAUSED) return {};
  const std::string& project = rollout.project();
  const v1::ProjectRecord& standing =
      result == v1::Outcome::RESULT_COMMITTED ? rollout.target() : view.projects.Get(project);
  std::set<std::string> running;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.phase() < v1::Replica::PHASE_RETIRED) running.insert(row.value.service());
  }
  std::vector<store::Transaction::Delete> deletes;
  for (const auto& [id, row] : view.service_addresses.Under(project + "/")) {
    if (deletes.size() == store::Transaction::kMaxWrites / 2) break;
    const std::string service = id.substr(project.size() + 1);
    if (!standing.services().contains(service) && !running.contains(service))
      deletes.push_back({store::keys::kServiceAddresses + id});
  }
  return deletes;
}

}  // namespace uc::admission
