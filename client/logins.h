// The user's logins to registries, as `docker login` keeps them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "client/settings.h"
#include "resolver/image_reference.h"
#include "uc/v1/image.pb.h"

namespace uc {

// The path of Docker's config.json. Empty if the variables name no folder for it.
std::string DockerConfigPath(const Environment& environment);

// From the registry's credential helper, the default one, or the file itself. Nothing if there is
// no such file or login. No error holds a secret.
absl::StatusOr<std::optional<v1::Login>> FindLogin(
    const std::string& config_path, const ImageReference& image,
    const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
