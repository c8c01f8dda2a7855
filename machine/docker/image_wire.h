// The engine's JSON about lists of images and about registries. Private to this folder.
#pragma once

#include <string>
#include <vector>

#include "machine/docker/engine.h"

namespace uc::docker {

// From the lists of images and of containers. It has no platforms.
absl::StatusOr<v1::ListImagesResponse> ParseImageList(const std::string& images,
                                                      const std::string& containers);

// None for an empty login.
std::vector<std::string> LoginHeaders(const RegistryLogin& login);

}  // namespace uc::docker
