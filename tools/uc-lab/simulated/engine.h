// A simulated Docker engine, for the benchmarks that run many machines.
#pragma once

#include <memory>

#include "absl/time/time.h"
#include "machine/host/docker/engine.h"

namespace uc::lab {

// How long the engine takes to list its images. This gives a benchmark a slow query to broadcast.
inline constexpr absl::Duration kImageListTime = absl::Seconds(1);

// Returns an engine that holds every image, and whose containers are only records that start and
// stop at once. It has no volumes, and runs no commands.
std::unique_ptr<docker::Engine> MakeSimulatedEngine();

}  // namespace uc::lab
