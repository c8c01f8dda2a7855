// The records by which a pushed image takes the place of a service's pin at the service's next
// deploy.
#pragma once

#include <map>
#include <string>

#include "machine/cluster/store/view.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"

namespace uc::revisions {

// Returns the pushes that wait for their services' next deploys, by PROJECT/SERVICE. A push
// stays pending through an amendment that leaves the image unchanged.
std::map<std::string, v1::PushedPin> PendingPushes(const store::ClusterView& view);

// Replaces the pins in `context` with the images that were pushed for the project's services.
void ApplyPushes(const store::ClusterView& view, const std::string& project,
                 v1::ResolveContext& context);

}  // namespace uc::revisions
