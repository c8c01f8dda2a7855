// Copies an image from one engine into another, without the layers that the receiver already holds.
#pragma once

#include <string>

#include "machine/containers/images/image_host.h"

namespace uc::images {

// Implements Peer.ExportImage.
absl::Status ExportImage(const ImageHost& host, const v1::ExportImageRequest& request,
                         const docker::Engine::ByteSink& sink);

// Loads an image from a tar that lacks the layers of `held`, and that names the image after
// `digest`. A small tar is kept for a few minutes, for ExportImage to pass on.
absl::Status LoadImage(const ImageHost& host, const std::string& digest, const v1::LayerMatch& held,
                       const docker::Engine::ByteSource& source);

// Copies an image from another machine, so that FindImage finds it under `digest`.
absl::Status CopyImage(const ImageHost& host, const std::string& machine_id,
                       const v1::InspectImageResponse& image, const std::string& digest,
                       const Cancellation& cancellation);

}  // namespace uc::images
