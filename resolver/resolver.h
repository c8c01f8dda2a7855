// Turns specs as users write them into the one form that daemons accept.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/image_source.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// The inputs of Resolve, other than the deployment.
struct ResolveOptions {
  // What the cluster already has: its domain, its machines, and the hostnames and pins in use.
  v1::ResolveContext context;
  // Where to look up images. If it is null, images are left unpinned. Not owned.
  ImageSource* images = nullptr;
  // Whether to drop the existing pins, and to ask the registry even under the pull policy
  // `missing`. The specs keep their own policy.
  bool pull = false;
  // The seed for the random names of services that have no name.
  uint64_t seed = 0;
};

// A resolved deployment, with the notes and warnings to show to the user.
struct Resolution {
  v1::Deployment deployment;
  std::vector<v1::Notice> notices;
};

// Fills in defaults, names and hostnames, and pins each image to a digest. Resolving the result
// again changes nothing.
absl::StatusOr<Resolution> Resolve(v1::Deployment deployment, const ResolveOptions& options);

}  // namespace uc
