#pragma once

#include <string>

#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc {

// A replica as its Keeper finds it. The Keeper tells of each before it acts on it, so nothing that
// the engine knows of a run is wiped out untold.
struct Sighting {
  const v1::LocalReplica& record;
  // Null if it has none.
  const ContainerInfo* container = nullptr;
  // Set if the container has just failed to be made or started.
  std::string start_error;
  // Whether it was stopped to let go of a volume.
  bool aside = false;
  // It is removed for good.
  bool gone = false;
};

}  // namespace uc
