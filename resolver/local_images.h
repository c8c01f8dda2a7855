// Images that the user builds, and that no registry holds. Docker takes a name without a registry
// for one on Docker Hub, where anyone may own it, so such an image is never asked for there.
#pragma once

#include <string>

#include "uc/v1/cluster.pb.h"

namespace uc {

// Whether the image is written without a registry, as `shop/web` is and `docker.io/shop/web` is
// not.
bool NamesNoRegistry(const std::string& image);

// Whether `image`, which the service builds, has a name that its user cannot have published: the
// default PROJECT/SERVICE, or a single word.
bool IsBuildOnlyName(const std::string& image, const std::string& project,
                     const std::string& service);

// Whether no registry may be asked about the spec's image: the spec says so, or it names no
// registry and the project runs a local image of that name.
bool StaysLocal(const v1::ServiceSpec& spec, const v1::ResolveContext& context);

}  // namespace uc
