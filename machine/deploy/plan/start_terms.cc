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

// Returns whether a service with this committed spec, or with none, has nothing to protect.
bool IsNew(const v1::ServiceSpec* committed) {
  return committed == nullptr || (committed->has_replicas() && committed->replicas() == 0);
}

bool MayBeTask(const ObservedReplica& old) {
  return old.replica.role() == v1::Replica::ROLE_SERVER &&
         (old.completed || (old.replica.may_complete() && !old.serves));
}

// Returns whether the replica has kept running since it was committed, as a server does.
bool KeepsRunning(const ObservedReplica& old) {
  return old.committed && old.replica.role() == v1::Replica::ROLE_SERVER && !old.completed &&
         old.restarts == 0;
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

// The program behind an owner's port may be its joiner's. An owner that is started checks its ports
// itself, and the joiner does that for one that keeps running.
void SetOwnerPorts(const DesiredState& desired, const ClusterState& observed,
                   v1::Replica& replica) {
  replica.clear_owner_ports();
  for (const v1::Join& join : replica.joins()) {
    const std::vector<ObservedReplica>& owners = ReplicasOf(observed, join.service());
    const auto owner = std::ranges::find(
        owners, join.replica(), [](const ObservedReplica& one) { return one.replica.name(); });
    if (!join.network() || owner == owners.end() ||
        owner->state != v1::ReplicaStatus::STATE_RUNNING)
      continue;
    const auto next = desired.services.find(join.service());
    const bool changes = next != desired.services.end() && next->second.spec != nullptr;
    const PortHistories histories({*owner});
    for (const v1::PortSpec& port : changes ? next->second.spec->ports() : owner->replica.ports()) {
      if (IsProbed(port) && histories.Of(port) == PortHistory::kOpen)
        replica.add_owner_ports(port.container_port());
    }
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

void SetStartTerms(const DesiredService& service, const DesiredState& desired,
                   const ClusterState& observed, v1::Replica& replica) {
  const std::vector<ObservedReplica>& old = ReplicasOf(observed, service.name);
  const v1::ServiceSpec* committed = CommittedSpec(observed, service.name);
  replica.set_patient(IsNew(committed) && !replica.keep_trying());
  replica.set_may_complete(!service.spec->always_restart() && service.spec->ports().empty() &&
                           (IsNew(committed) || IsJob(committed) || replica.may_complete() ||
                            std::ranges::any_of(old, MayBeTask)));
  replica.set_replaces_running(replica.may_complete() && desired.kind != DesiredState::kUndo &&
                               service.spec->container().restart().condition() ==
                                   v1::RestartPolicy::CONDITION_ALWAYS &&
                               std::ranges::any_of(old, KeepsRunning));
  SetOptionalPorts(old, replica);
  SetOwnerPorts(desired, observed, replica);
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
  if (desired.kind == DesiredState::kUndo || spec == nullptr || !IsNew(earlier.desired->previous)) {
    return false;
  }
  // An update and a hook get one try, so they must find their dependencies ready.
  if (HasServingReplica(service) || spec->has_pre_deploy() ||
      !spec->container().pre_start().empty())
    return false;
  return std::ranges::none_of(spec->depends_on(), [&](const v1::Dependency& other) {
    return other.service() == earlier.desired->name &&
           other.condition() != v1::Dependency::CONDITION_STARTED;
  });
}

}  // namespace uc::plan
