// What follows from values of the store that cannot be decoded, and how they are repaired.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/admin.pb.h"

namespace uc {

// The first hundred, by key.
std::vector<v1::UnreadableValue> ListUnreadable(const ClusterView& view);

// Whether a key under the prefix is unreadable, and the view has no earlier row for it.
bool LacksRowUnder(const ClusterView& view, const std::string& prefix);

// FailedPrecondition if a record of the project, or of a machine that runs it, is unreadable. A
// plan would take that record for gone, or go by an old one.
absl::Status CheckProjectReadable(const ClusterView& view, const std::string& project);

// The same, and also for the records of the volumes that the deployment mounts.
absl::Status CheckDeploymentReadable(const ClusterView& view, const v1::Deployment& deployment);

// Writes the earlier value of an unreadable key again, or deletes the key if there is none. The
// transaction fails if the key has changed since.
Transaction RepairWrite(const ClusterView& view, const Codec& codec, const std::string& key);

}  // namespace uc
