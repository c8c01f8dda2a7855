// Finds images in this machine's engine, by reference or by their layers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/peer.pb.h"

namespace uc::images {

struct LocalImage {
  // The name to create a container with: the pinned reference if the engine knows it, and otherwise
  // the image's id.
  std::string name;
  v1::InspectImageResponse details;
};

// Returns the digest of an image reference, or an empty string if the reference has none.
std::string DigestOfPin(const std::string& reference);

// Looks the image up in the engine. A reference with a digest finds the image whether it was
// pulled, built here or copied.
absl::StatusOr<LocalImage> FindImage(docker::Engine& engine, const std::string& reference);

// Returns the engine's image that shares the most of the wanted layers, counted from the lowest up.
absl::StatusOr<v1::LayerMatch> MatchLayers(docker::Engine& engine, const v1::LayerList& wanted);

}  // namespace uc::images
