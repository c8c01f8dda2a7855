#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

// Narrows a whole project as ComposeOptions::services says. No names leave it whole.
absl::Status SelectServices(const std::vector<std::string>& names, v1::Deployment& deployment);

}  // namespace uc::compose
