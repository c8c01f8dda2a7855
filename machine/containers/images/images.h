// Fetches a pinned image that this machine's engine lacks, from its registry or from another
// machine.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/images/image_host.h"
#include "machine/containers/images/lookup.h"

namespace uc::images {

// Makes FindImage succeed for a pinned reference, by a pull or by a copy from a live machine that
// holds the image. None of the user's tags moves. Returns how the image came, such as "pulled" or
// "copied from m2".
absl::StatusOr<std::string> FetchImage(const ImageHost& host,
                                       const v1::MachineCommand::FetchImage& command,
                                       const Cancellation& cancellation,
                                       Purpose purpose = Purpose::kRollout);

// Asks every live machine that holds the image to retain it for a coming deploy. Returns whether
// any machine holds it.
bool RetainInCluster(const ImageHost& host, const std::string& reference);

// Tags the image of a pinned reference with the name and tag in that reference.
absl::Status TagWithReference(const ImageHost& host, const std::string& reference);

// Lists the engine's images, each with its platform.
absl::StatusOr<v1::ListImagesResponse> ListImages(docker::Engine& engine);

}  // namespace uc::images
