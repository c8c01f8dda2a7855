// Finds a pinned image in this machine's engine, and brings it there.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/docker/engine.h"
#include "machine/peers/peers.h"
#include "machine/store/mirror.h"

namespace uc {

struct LocalImage {
  // What to call it when creating a container: the pinned reference if the engine knows that.
  std::string name;
  v1::InspectImageResponse details;
};

// With a digest, the reference finds the image however it came: pulled, built here, or copied.
absl::StatusOr<LocalImage> FindImage(Engine& engine, const std::string& reference);

// Makes FindImage succeed for a pinned reference, by a pull or by a copy from a live machine that
// holds it. No tag of the user's moves. Returns how it came, as "pulled" or "copied from m2".
absl::StatusOr<std::string> FetchImage(Engine& engine, Peers& peers, const Mirror& mirror,
                                       const v1::Order::FetchImage& order,
                                       const Cancellation& cancellation);

}  // namespace uc
