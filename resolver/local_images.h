// Recognises images that the user builds and that no registry holds. Docker assumes that a name
// without a registry is on Docker Hub, where anyone may own it, so uc never asks for such an image
// there.
#pragma once

#include <string>

#include "uc/v1/cluster.pb.h"

namespace uc {

// Returns whether the image is written without a registry: true for `shop/web`, and false for
// `docker.io/shop/web`.
bool NamesNoRegistry(const std::string& image);

// Returns whether `image`, which the service builds, has a name that the user cannot have
// published: the default PROJECT/SERVICE, or a single word.
bool IsBuildOnlyName(const std::string& image, const std::string& project,
                     const std::string& service);

// Returns whether no registry may be asked about the spec's image. That is so if the spec says so,
// or if the image names no registry and the project already runs a local image of that name.
bool StaysLocal(const v1::ServiceSpec& spec, const v1::ResolveContext& context);

}  // namespace uc
