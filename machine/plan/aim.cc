#include "machine/plan/aim.h"

#include <algorithm>

namespace uc {

v1::RolloutConfig Aim::ConfigOf(const ServiceAim& service) const {
  if (service.spec == nullptr) return {};
  return kind == kUndo ? UndoConfig(*service.spec, service.previous) : service.spec->update();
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

}  // namespace uc
