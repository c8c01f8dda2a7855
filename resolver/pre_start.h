// The steps of a service's `pre_start`, and the images of those that have their own.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "resolver/image_source.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// An image that a service runs. See ServiceSpec.local_image.
struct ServiceImageUse {
  std::string image;
  bool local = false;
};

// Returns the service's own image, and then those of its steps.
std::vector<ServiceImageUse> ImagesOf(const v1::ServiceSpec& spec);

// Does for the steps' own images what PinImages does for the services', by the service's policy.
absl::Status PinStepImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                           ImageSource& source, std::vector<v1::Notice>& notices);

}  // namespace uc
