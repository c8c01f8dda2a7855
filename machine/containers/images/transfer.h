// Copies an image from one engine into another, without the layers that the receiver already holds.
#pragma once

#include <string>

#include "machine/containers/images/images.h"

namespace uc::images {

// Returns the engine's image that shares the most of the wanted layers, counted from the lowest up.
absl::StatusOr<v1::LayerMatch> MatchLayers(docker::Engine& engine, const v1::LayerList& wanted);

// Implements Peer.ExportImage.
absl::Status ExportImage(const ImageHost& host, const v1::ExportImageRequest& request,
                         const docker::Engine::ByteSink& sink);

// Loads an image from a tar that lacks the layers of `held`.
absl::Status LoadImage(const ImageHost& host, const v1::LayerMatch& held,
                       const docker::Engine::ByteSource& source);

// Copies an image from another machine, so that FindImage finds it under `digest`.
absl::Status CopyImage(const ImageHost& host, const std::string& machine_id,
                       const v1::InspectImageResponse& image, const std::string& digest,
                       const Cancellation& cancellation);

}  // namespace uc::images
