// Checks for values of the store that cannot be decoded, and the write that repairs such a value.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/admin.pb.h"

namespace uc::store {

// Returns the first hundred unreadable values, in key order.
std::vector<v1::UnreadableValue> ListUnreadable(const ClusterView& view);

// Returns whether some key under `prefix` is unreadable and has no earlier row in the view.
bool LacksRowUnder(const ClusterView& view, const std::string& prefix);

// Returns FailedPrecondition if a record of the project, or of a machine that runs the project, is
// unreadable. A plan would treat that record as deleted, or would use an outdated version.
absl::Status CheckProjectReadable(const ClusterView& view, const std::string& project);

// Like CheckProjectReadable, but also checks the locations of the volumes that the deployment
// mounts.
absl::Status CheckDeploymentReadable(const ClusterView& view, const v1::Deployment& deployment);

// Returns a transaction that restores the last good value of an unreadable key, or deletes the key
// if there is no such value. The transaction fails if the key has changed since `view`.
Transaction MakeRepairTransaction(const ClusterView& view, const Codec& codec,
                                  const std::string& key);

}  // namespace uc::store
