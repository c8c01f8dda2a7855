// The step of resolving that pins each image to a digest.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "resolver/image_source.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Adds a digest to each image that has none, as its service's pull policy says, and fills in the
// image's platforms. Each distinct image is looked up once, and the lookups run in parallel. The
// error has one line for each image that failed. ResolveOptions describes `pull`.
absl::Status PinImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                       ImageSource& source, std::vector<v1::Notice>& notices);

// Fills in the platforms of the images that the user wrote with a digest, which PinImages leaves
// alone. An image whose platforms neither a machine nor the registry can tell is left as it is.
absl::Status InspectPinnedImages(v1::Deployment& deployment, const v1::ResolveContext& context,
                                 ImageSource& source);

}  // namespace uc
