// The steps that accompany every image that comes to this machine: checking the disk space, tagging
// the image, and recording it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "machine/containers/images/disk_space.h"
#include "machine/containers/images/image_host.h"
#include "machine/containers/images/lookup.h"

namespace uc::images {

// The reason why an image is wanted, which decides how long the pruner keeps it.
enum class Purpose : uint8_t {
  // The spec that needs the image is already in the store, or only the image's layers are needed.
  kRollout,
  // The image has been pushed, and its deploy is yet to come.
  kPush,
};

// Returns the disks on which the engine keeps images.
absl::StatusOr<DiskSpace> SpaceForImages(const ImageHost& host);
// Returns the disk on which an image is spooled while it is being sent.
DiskSpace SpaceForSpool(const ImageHost& host);

// Tags the image of a pinned reference and updates its record, so that it is not pruned while
// `purpose` needs it. Returns NotFound if the engine does not hold the image.
absl::StatusOr<LocalImage> RetainImage(const ImageHost& host, const std::string& reference,
                                       Purpose purpose);

// Runs `transfer` if there is enough disk space, and then tags and records the image, which the
// engine must hold by then. `known` describes the image as another machine holds it, or is empty.
absl::Status AcquireImage(const ImageHost& host, const std::string& reference, Purpose purpose,
                          const v1::InspectImageResponse& known,
                          const std::function<absl::Status(const Cancellation&)>& transfer,
                          const Cancellation& cancellation);

// Does what MatchLayers does, and protects the matching image from pruning. The caller ends that
// protection with ImageRecords::Unprotect.
absl::StatusOr<v1::LayerMatch> MatchAndProtectLayers(const ImageHost& host,
                                                     const v1::LayerList& wanted);

}  // namespace uc::images
