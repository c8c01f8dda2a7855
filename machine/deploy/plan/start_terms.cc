#include "machine/deploy/plan/start_terms.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "resolver/port_syntax.h"
#include "resolver/probed_ports.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

// A replica that an unfinished rollout left passes on what it was allowed.
bool IsKnownTask(const ObservedReplica& old) {
  return old.replica.role() == v1::Replica::ROLE_SERVER &&
         (old.completed || (!old.committed && old.replica.may_complete()));
}

enum class PortHistory : uint8_t { kUntried, kIdle, kOpen };

// What the service's committed replicas have shown of their TCP ports.
class PortHistories {
 public:
  explicit PortHistories(const std::vector<ObservedReplica>& replicas) {
    for (const ObservedReplica& old : replicas) {
      if (!old.committed) continue;
      for (const v1::PortSpec& port : old.replica.ports()) {
        if (!IsProbed(port)) continue;
        if (old.idle_ports.contains(port.container_port())) {
          idle_.insert(port.container_port());
        } else {
          open_.insert(port.container_port());
          published_.insert(PublishedPort(port));
        }
      }
    }
  }

  // A published port that now leads to another container port still has its clients.
  PortHistory Of(const v1::PortSpec& port) const {
    if (open_.contains(port.container_port()) || published_.contains(PublishedPort(port)))
      return PortHistory::kOpen;
    return idle_.contains(port.container_port()) ? PortHistory::kIdle : PortHistory::kUntried;
  }

 private:
  std::set<uint32_t> idle_;
  std::set<uint32_t> open_;
  std::set<uint32_t> published_;
};

void SetOptionalPorts(const std::vector<ObservedReplica>& old, v1::Replica& replica) {
  const PortHistories histories(old);
  std::map<uint32_t, PortHistory> strictest;
  for (const v1::PortSpec& port : replica.ports()) {
    if (!IsProbed(port)) continue;
    PortHistory& history = strictest[port.container_port()];
    history = std::max(history, IsHttp(port) ? PortHistory::kOpen : histories.Of(port));
  }
  replica.clear_untried_ports();
  replica.clear_idle_ports();
  for (const auto& [port, history] : strictest) {
    if (history == PortHistory::kUntried) replica.add_untried_ports(port);
    if (history == PortHistory::kIdle) replica.add_idle_ports(port);
  }
}

bool HasServingReplica(const ServicePlan& service) {
  const auto serves = [](const ReplicaOp& op) {
    return op.old != nullptr && op.old->committed && !op.old->completed &&
           op.old->replica.role() == v1::Replica::ROLE_SERVER;
  };
  return std::ranges::any_of(service.ops, serves) || std::ranges::any_of(service.kept, serves);
}

}  // namespace

void SetStartTerms(const DesiredService& service, const ClusterState& observed,
                   v1::Replica& replica) {
  const std::vector<ObservedReplica>& old = ReplicasOf(observed, service.name);
  const v1::ServiceSpec* committed = CommittedSpec(observed, service.name);
  const bool is_new = committed == nullptr;
  replica.set_patient(is_new && !replica.keep_trying());
  replica.set_may_complete(!service.spec->always_restart() && service.spec->ports().empty() &&
                           (is_new || IsJob(committed) || replica.may_complete() ||
                            std::ranges::any_of(old, IsKnownTask)));
  SetOptionalPorts(old, replica);
}

void ListExistingVolumes(const DesiredService& service, const ClusterState& observed,
                         v1::Step& step) {
  if (CommittedSpec(observed, service.name) != nullptr) return;
  const std::string own =
      SlotVolumePrefix(step.replica().project(), service.name, step.replica().slot());
  for (const auto& [volume, holders] : observed.volumes) {
    if (volume.starts_with(own) || std::ranges::count(step.volumes(), volume) > 0)
      step.add_existing_volumes(volume);
  }
}

bool NeedsOnlyStartOf(const ServicePlan& service, const ServicePlan& earlier,
                      const DesiredState& desired) {
  const v1::ServiceSpec* spec = service.desired->spec;
  if (desired.kind == DesiredState::kUndo || spec == nullptr ||
      earlier.desired->previous != nullptr) {
    return false;
  }
  // An update and a hook get one try, so they must find their dependencies ready.
  if (HasServingReplica(service) || spec->has_pre_deploy()) return false;
  return std::ranges::none_of(spec->depends_on(), [&](const v1::Dependency& other) {
    return other.service() == earlier.desired->name &&
           other.condition() != v1::Dependency::CONDITION_STARTED;
  });
}

}  // namespace uc::plan
