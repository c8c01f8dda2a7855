#include "machine/deploy/plan/desired_state.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace uc::plan {

v1::RolloutConfig DesiredState::RolloutConfigOf(const DesiredService& service) const {
  if (service.spec == nullptr) return {};
  v1::RolloutConfig config =
      kind == kUndo ? UndoConfig(*service.spec, service.previous) : service.spec->update();
  // No user is there to answer a pause in a relocation. So a relocation that fails is undone, and
  // in that undo an old replica that does not become ready keeps trying.
  if (IsRelocation()) {
    config.set_failure_action(kind == kUndo ? v1::RolloutConfig::FAILURE_ACTION_CONTINUE
                                            : v1::RolloutConfig::FAILURE_ACTION_UNSPECIFIED);
  }
  return config;
}

v1::RolloutConfig UndoConfig(const v1::ServiceSpec& older, const v1::ServiceSpec* newer) {
  const v1::ServiceSpec& latest = newer == nullptr ? older : *newer;
  v1::RolloutConfig config = (latest.has_rollback() ? latest : older).rollback();
  if (config.order() == v1::RolloutConfig::ORDER_UNSPECIFIED)
    config.set_order(latest.update().order());
  if (!config.has_parallelism() && latest.update().has_parallelism())
    config.set_parallelism(latest.update().parallelism());
  return config;
}

std::string NewReplicaName(const DesiredState& desired, const DesiredService& service,
                           const ReplicaOp& op, const ClusterState& observed, std::string label) {
  const bool hook = op.action == v1::ReplicaChange::ACTION_RUN &&
                    service.spec->mode() != v1::ServiceSpec::MODE_JOB;
  if (label.empty()) label = hook ? "hook" : absl::StrCat(op.slot);
  std::string name =
      absl::StrCat(desired.project, ".", service.name, ".", label, ".r", service.revision);
  const auto same_name = [&](const ObservedReplica& other) { return other.replica.name() == name; };
  // A suffix keeps the name unique where this revision may have filled the slot before.
  if (desired.kind == DesiredState::kUndo ||
      (desired.kind == DesiredState::kResume &&
       std::ranges::any_of(ReplicasOf(observed, service.name), same_name))) {
    absl::StrAppend(&name, "-", desired.revision, "-", desired.first_step);
  } else if (desired.IsRelocation()) {
    absl::StrAppend(&name, "-", desired.revision);
  }
  return name;
}

bool ServicePlan::StartsContainers() const { return std::ranges::any_of(ops, &ReplicaOp::Starts); }

v1::ServiceChange DescribeServicePlan(const ServicePlan& service) {
  const v1::ServiceSpec* spec = service.desired->spec;
  v1::ServiceChange change;
  change.set_service(service.desired->name);
  const auto add = [&](const ReplicaOp& op) {
    const bool hook =
        op.action == v1::ReplicaChange::ACTION_RUN && spec->mode() != v1::ServiceSpec::MODE_JOB;
    v1::ReplicaChange& replica = *change.add_replica_changes();
    replica.set_action(op.action);
    replica.set_slot(hook ? 0 : op.slot);
    replica.set_machine(op.machine->name);
    replica.set_reason(op.reason);
    replica.set_stop_first(op.stop_first);
  };
  if (service.job) add(*service.job);
  std::ranges::for_each(service.ops, add);
  if (spec == nullptr) return change;
  change.set_image(spec->container().image());
  change.set_mode(spec->mode());
  if (spec->has_triggers()) *change.mutable_triggers() = spec->triggers();
  change.set_replicas(service.replicas);
  *change.mutable_ports() = spec->ports();
  return change;
}

}  // namespace uc::plan
