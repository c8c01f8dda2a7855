#include "machine/operations/retention/login_collector.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/operations/retention/stored_logins.h"
#include "proto/convert.h"

namespace uc::retention {

LoginExpiry::Decision LoginExpiry::Evaluate(const store::ClusterView& view, absl::Time now) {
  Decision decision;
  std::erase_if(used_,
                [&](const auto& one) { return view.logins.ModRevision(one.first) != one.second; });
  for (const auto& [id, login] : StoredLogins(view)) {
    const absl::Time end = FromProto(login.saved_at()) + kGracePeriod;
    if (!login.projects().empty()) {
      used_[id] = view.logins.ModRevision(id);
    } else if (used_.contains(id) || end <= now) {
      decision.expired.push_back(id);
    } else {
      decision.next_check = std::min(decision.next_check, end);
    }
  }
  return decision;
}

LoginCollector::LoginCollector(store::Mirror& mirror, std::string machine_id)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      worker_([this](const Cancellation&) { return Collect(); }),
      changes_(mirror,
               {store::keys::kLogins, store::keys::kProjects, store::keys::kRollouts,
                store::keys::kSettings, store::keys::kLive, store::keys::kMachines},
               [this] { worker_.Wake(); }) {}

absl::Duration LoginCollector::Collect() {
  LoginExpiry::Decision decision;
  const bool acts = mirror_.Read([&](const store::ClusterView& view) {
    // A spec that cannot be read may need a login.
    if (!view.connected || !view.unreadable.empty()) return false;
    decision = expiry_.Evaluate(view, absl::Now());
    return view.IsCoordinator(machine_id_);
  });
  if (!acts || decision.expired.empty()) return decision.next_check - absl::Now();
  const absl::Status removed =
      mirror_.Update([&](const store::ClusterView& view, store::Transaction& write) {
        for (const std::string& id : expiry_.Evaluate(view, absl::Now()).expired)
          write.deletes.push_back({store::keys::kLogins + id});
        return absl::OkStatus();
      });
  LogIfError("removing logins that no revision needs", removed);
  return absl::Seconds(5);
}

}  // namespace uc::retention
