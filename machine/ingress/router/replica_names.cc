#include "machine/ingress/router/replica_names.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace uc::router {
namespace {

constexpr size_t kShortIdLength = 12;

bool FillsSlot(const NamedReplica& replica) {
  return replica.record->role() == v1::Replica::ROLE_SERVER &&
         replica.record->phase() < v1::Replica::PHASE_RETIRED;
}

}  // namespace

void AddReplicaNames(const std::vector<NamedReplica>& replicas, ServiceRoutes& routes) {
  const bool several_slots = std::ranges::any_of(replicas, [](const NamedReplica& replica) {
    return FillsSlot(replica) && replica.record->slot() > 1;
  });
  for (const NamedReplica& replica : replicas) {
    const v1::Replica& record = *replica.record;
    const auto add = [&](const std::string& name) {
      std::vector<routes::NamedService>& entries = routes.named_services[{record.project(), name}];
      entries.push_back({.addresses = {replica.address},
                         .serving = replica.serving,
                         .networks = routes.networks.at(replica.address)});
      std::sort(entries.begin(), entries.end());
    };
    if (const std::string& id = replica.status->container_id(); !id.empty())
      add(id.substr(0, kShortIdLength));
    if (several_slots && FillsSlot(replica)) {
      add(absl::AsciiStrToLower(
          absl::StrCat(record.project(), "-", record.service(), "-", record.slot())));
    }
  }
}

}  // namespace uc::router
