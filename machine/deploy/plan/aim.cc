#include "machine/deploy/plan/aim.h"

#include <algorithm>

namespace uc {

v1::RolloutConfig Aim::ConfigOf(const ServiceAim& service) const {
  if (service.spec == nullptr) return {};
  v1::RolloutConfig config =
      kind == kUndo ? UndoConfig(*service.spec, service.previous) : service.spec->update();
  // No user is there to answer a pause in a relocation. So a relocation that fails is undone, and
  // in that undo an old replica that does not become ready keeps trying.
  if (Relocates()) {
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

bool ServiceMoves::StartsContainers() const { return std::ranges::any_of(moves, &Move::Starts); }

v1::ServiceChange Describe(const ServiceMoves& service) {
  const v1::ServiceSpec* spec = service.aim->spec;
  v1::ServiceChange change;
  change.set_service(service.aim->name);
  const auto add = [&](const Move& move) {
    const bool hook =
        move.action == v1::ReplicaChange::ACTION_RUN && spec->mode() != v1::ServiceSpec::MODE_JOB;
    v1::ReplicaChange& replica = *change.add_replica_changes();
    replica.set_action(move.action);
    replica.set_slot(hook ? 0 : move.slot);
    replica.set_machine(move.machine->name);
    replica.set_reason(move.reason);
    replica.set_stop_first(move.stop_first);
  };
  if (service.job) add(*service.job);
  std::ranges::for_each(service.moves, add);
  if (spec == nullptr) return change;
  change.set_image(spec->container().image());
  change.set_mode(spec->mode());
  change.set_replicas(service.replicas);
  *change.mutable_ports() = spec->ports();
  return change;
}

}  // namespace uc
