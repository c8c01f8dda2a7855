// A pushed image takes the place of a service's pin at its next deploy.
#pragma once

#include <map>
#include <string>

#include "machine/cluster/store/view.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"

namespace uc {

// In the table `images`, before PROJECT/SERVICE.
inline constexpr char kPushedPins[] = "pushes/";

// By their ids in that table, the pushes that wait for their services' next deploys. An update that
// leaves the image alone does not use one up.
std::map<std::string, v1::PushedPin> StandingPushes(const ClusterView& view);

// Puts the images that were pushed for the project's services in place of their pins.
void ApplyPushes(const ClusterView& view, const std::string& project, v1::ResolveContext& context);

}  // namespace uc
