// What goes with each image that is brought to this machine: room for it, its tag, and its record.
#pragma once

#include <functional>
#include <string>

#include "machine/containers/images/images.h"
#include "machine/containers/images/space.h"

namespace uc {

absl::StatusOr<Room> RoomForImages(const ImageHost& host);
Room RoomForSpool(const ImageHost& host);

// If the engine holds the image of the pinned reference, keeps it for the errand. Else NotFound.
absl::StatusOr<LocalImage> KeepImage(const ImageHost& host, const std::string& reference,
                                     Errand errand);

// Runs `transfer`, after which the engine must hold that image, if there is room for it. `known` is
// the image as another machine holds it, or empty.
absl::Status BringImage(const ImageHost& host, const std::string& reference, Errand errand,
                        const v1::InspectImageResponse& known,
                        const std::function<absl::Status(const Cancellation&)>& transfer,
                        const Cancellation& cancellation);

// As MatchLayers. The image that it finds is lent by the ledger.
absl::StatusOr<v1::LayerMatch> BorrowLayers(const ImageHost& host, const v1::LayerList& wanted);

}  // namespace uc
