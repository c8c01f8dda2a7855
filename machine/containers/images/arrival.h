// The steps that accompany every image that comes to this machine: checking the disk space, tagging
// the image, and recording it.
#pragma once

#include <functional>
#include <string>

#include "machine/containers/images/images.h"
#include "machine/containers/images/space.h"

namespace uc {

// Returns the disks on which the engine keeps images.
absl::StatusOr<Room> RoomForImages(const ImageHost& host);
// Returns the disk on which an image is spooled while it is being sent.
Room RoomForSpool(const ImageHost& host);

// Tags the image of a pinned reference and updates its record, so that it is not pruned while
// `purpose` needs it. Returns NotFound if the engine does not hold the image.
absl::StatusOr<LocalImage> KeepImage(const ImageHost& host, const std::string& reference,
                                     Errand errand);

// Runs `transfer` if there is enough disk space, and then tags and records the image, which the
// engine must hold by then. `known` describes the image as another machine holds it, or is empty.
absl::Status BringImage(const ImageHost& host, const std::string& reference, Errand errand,
                        const v1::InspectImageResponse& known,
                        const std::function<absl::Status(const Cancellation&)>& transfer,
                        const Cancellation& cancellation);

// Does what MatchLayers does, and protects the matching image from pruning. The caller ends that
// protection with ImageRecords::Unprotect.
absl::StatusOr<v1::LayerMatch> BorrowLayers(const ImageHost& host, const v1::LayerList& wanted);

}  // namespace uc
