// Loads a project into its normal form: finds the files, interpolates and merges them, fills in the
// defaults, and selects the services.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/compose/load/options.h"
#include "client/compose/load/project.h"

namespace uc::compose {

// Fails only if an error stops the loading. Other errors are in the project's diagnostics, and
// their values are marked as invalid. With `strict`, everything that Docker Compose refuses is an
// error.
absl::StatusOr<std::unique_ptr<Project>> LoadProject(const Key& root_key,
                                                     const ComposeOptions& options,
                                                     bool strict = false);

}  // namespace uc::compose
