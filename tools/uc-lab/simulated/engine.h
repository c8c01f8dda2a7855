#pragma once

#include <memory>

#include "absl/time/time.h"
#include "machine/host/docker/engine.h"

namespace uc::lab {

// How long it takes to list its images, so that a benchmark has a slow query to broadcast.
inline constexpr absl::Duration kImageListTime = absl::Seconds(1);

// An engine that holds every image, and whose containers are only records: they start and stop at
// once. It has no volumes, and runs no commands.
std::unique_ptr<Engine> SimulateEngine();

}  // namespace uc::lab
