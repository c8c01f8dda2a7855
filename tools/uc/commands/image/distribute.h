// Sends a local image to the machines, for `uc image push` and `uc build --push`.
#pragma once

#include "client/builder/builds.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Pushes the image to one machine, has the cluster copy it to `machines` (to all, if that is
// empty), and returns a summary for ImageJson. A machine that misses the image is an error only if
// it was named: any other can fetch the image later, when a replica needs it.
// `image` is one of `built`'s platforms.
absl::StatusOr<Json> PushAndDistribute(Session& session, const ServiceImage& built,
                                       const OwnImage& image, const Words& machines);

// `push` is null for an image that was not pushed.
Json ImageJson(const OwnImage& image, Json push);

}  // namespace uc::cli
