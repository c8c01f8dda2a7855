// Reads a cluster's resources from AWS, and changes them.
#pragma once

#include <functional>

#include "tools/uc-aws/resources/changes.h"

namespace uc::aws {

// Reads the queue and the rules that have the owner's names, and all groups with their hooks.
absl::StatusOr<ObservedResources> Observe(Aws& aws, const Owner& owner);

// Makes the changes in order, and stops at the first that fails. Planning again gives the remaining
// changes.
absl::Status MakeChanges(Aws& aws, const ResourceOptions& options,
                         const ObservedResources& observed, const Changes& changes,
                         const std::function<void(const Change&)>& on_made);

}  // namespace uc::aws
