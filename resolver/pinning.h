#pragma once

#include <vector>

#include "absl/status/status.h"
#include "resolver/image_source.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Gives each image that has no digest one, as its service's pull policy says, and fills in its
// platforms. Each distinct image is looked up once, and all at the same time. The error has a line
// for each image that failed. For `pull`, see ResolveOptions.
absl::Status PinImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                       ImageSource& source, std::vector<v1::Notice>& notices);

// For the images that the user has written with a digest, which PinImages leaves alone: fills in
// their platforms, where a machine or the registry can tell them.
absl::Status InspectPinnedImages(v1::Deployment& deployment, const v1::ResolveContext& context,
                                 ImageSource& source);

}  // namespace uc
