// Turns specs as users write them into the one form that daemons accept.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/image_source.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

struct ResolveOptions {
  v1::ResolveContext context;
  // With none, images are left as they are.
  ImageSource* images = nullptr;
  // Drops the existing pins, and makes the policy `missing` ask the registry. The specs keep their
  // own policy.
  bool pull = false;
  // Decides the names of services that have none.
  uint64_t seed = 0;
};

struct Resolution {
  v1::Deployment deployment;
  std::vector<v1::Notice> notices;
};

// Fills in defaults, names and hostnames, and pins each image to a digest. Resolving the result
// again changes nothing.
absl::StatusOr<Resolution> Resolve(v1::Deployment deployment, const ResolveOptions& options);

}  // namespace uc
