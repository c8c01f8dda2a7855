// Chooses the platforms that a service is built for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "client/builder/local_docker.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// Returns the platforms of the machines that the service may run on, as far as the service and its
// build allow them. The first is the main one, and is this computer's if that is among them. If no
// machine fits, there is one platform all the same.
std::vector<std::string> ChooseBuildPlatforms(
    const v1::ServiceSpec& spec, const BuildSpec& build,
    const std::map<std::string, std::string>& machine_platforms, const std::string& own_platform);

// Returns the name under which the user's Docker keeps the same build as `main` for `platform`.
std::string NameForPlatform(const OwnImage& main, const std::string& platform);

// Returns why a build that has printed `output` can give no image for its platform, or an empty
// string. Such a build may even succeed, with the programs of another CPU in the image. For a build
// that has `failed`, only the cause of the failure counts.
std::string FindPlatformObstacle(absl::string_view output, bool failed);

}  // namespace uc
