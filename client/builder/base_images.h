// Finds the images that a Dockerfile builds on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "client/compose/build_spec.h"

namespace uc {

// Returns the images after FROM and --from=, without the names of stages. Variables take their
// values from `args`, or else from the defaults of the ARG lines before the first FROM.
std::vector<std::string> BaseImagesIn(absl::string_view dockerfile,
                                      const std::map<std::string, std::string>& args);

// Does the same for a build. The result is empty if the Dockerfile is not on this computer.
std::vector<std::string> BaseImagesOf(const BuildSpec& build);

}  // namespace uc
