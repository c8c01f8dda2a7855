// What `deploy`, `build` and `image push` share.
#pragma once

#include <string>
#include <vector>

#include "client/projects.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

LocalDocker DockerOf(const Session& session);

// Has the options use that Docker, and show pushes at the console.
void UseDocker(Session& session, DeployOptions& options);

// With progress and warnings at the console. It knows no machines yet.
absl::StatusOr<BuildOptions> OptionsOf(Session& session, const BuildFlags& flags);

// Tells the options the platforms of these machines, or with none of all. NotFound names one that
// the cluster lacks.
absl::Status LookUpMachines(Session& session, const std::vector<std::string>& machines,
                            BuildOptions& options);

// Sends the cluster what it lacks of the image, and shows how that goes. With `tag`, the machine
// that receives it gives it its name.
absl::StatusOr<PushProgress> Push(Session& session, const OwnImage& image, bool tag);

}  // namespace uc::cli
