// A pushed image takes the place of a service's pin at its next deploy.
#pragma once

#include <string>

#include "machine/store/view.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"

namespace uc {

// In the table `images`, before PROJECT/SERVICE.
inline constexpr char kPushedPins[] = "pushes/";

// A push waits for the service's next deploy. Updates that leave the image alone do not use it up.
bool PushStands(const ClusterView& view, const std::string& project, const std::string& service,
                const v1::PushedPin& pushed);

// Puts the images that were pushed for the project's services in place of their pins.
void ApplyPushes(const ClusterView& view, const std::string& project, v1::ResolveContext& context);

}  // namespace uc
