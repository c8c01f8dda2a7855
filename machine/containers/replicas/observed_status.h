#pragma once

#include <string>

#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// A replica as its Controller has just observed it. The Controller reports each observation before
// it acts on it, so that nothing the engine knows of a run is erased unreported. The struct refers
// to the Controller's data, and is valid only during the callback.
struct ObservedStatus {
  const v1::LocalReplica& record;
  // The replica's container, or null if it has none.
  const docker::ContainerInfo* container = nullptr;
  // The error, if the container has just failed to be created or started.
  std::string start_error;
  // Whether the container was stopped to release a volume.
  bool released_volume = false;
  // Whether the replica has been removed for good.
  bool removed = false;
};

}  // namespace uc::replicas
