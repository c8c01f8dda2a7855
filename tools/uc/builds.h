// What `deploy`, `build` and `image push` share.
#pragma once

#include <string>
#include <vector>

#include "client/builder/builds.h"
#include "tools/uc/session.h"

namespace uc::cli {

LocalDocker DockerOf(const Session& session);

// With progress and warnings at the console. It knows no machines yet.
absl::StatusOr<BuildOptions> OptionsOf(Session& session, const BuildFlags& flags);

// Tells the options the platforms of these machines, or with none of all. NotFound names one that
// the cluster lacks.
absl::Status LookUpMachines(Session& session, const std::vector<std::string>& machines,
                            BuildOptions& options);

// Sends the cluster what it lacks of the image, and shows how that goes. With `tag`, the machine
// that receives it gives it its name.
absl::StatusOr<PushProgress> Push(Session& session, const OwnImage& image, bool tag);

// Builds the project's images, and pins its services to them.
absl::StatusOr<ServiceImages> BuildForDeploy(Session& session, const DeployCommand& command,
                                             ComposeProject& project);

// Pushes those that the plan needs.
absl::Status PushForPlan(Session& session, const v1::Plan& plan, const ServiceImages& images);

// Such as "12.3 MB".
std::string FormatBytes(uint64_t bytes);

}  // namespace uc::cli
