// Reads the user's registry logins from where `docker login` keeps them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "client/settings.h"
#include "resolver/image_reference.h"
#include "uc/v1/image.pb.h"

namespace uc {

// Returns the path of Docker's config.json, or "" if neither DOCKER_CONFIG nor HOME is set.
std::string DockerConfigPath(const Environment& environment);

// Looks for a login in the registry's credential helper, the default helper, or the file itself.
// Returns nothing if the file or the login does not exist. An error never contains a secret.
absl::StatusOr<std::optional<v1::Login>> FindLogin(
    const std::string& config_path, const ImageReference& image,
    const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
