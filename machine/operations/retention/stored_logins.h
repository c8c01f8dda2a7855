// Lists and removes the cluster's logins to private registries.
#pragma once

#include <map>
#include <string>

#include "machine/cluster/store/mirror.h"
#include "uc/v1/image.pb.h"

namespace uc::retention {

// Returns the logins by their ids in ClusterView::logins, each with the projects that still need
// it.
std::map<std::string, v1::LoginInfo> StoredLogins(const store::ClusterView& view);

// ListLogins and RemoveLogins implement the calls of the same names in image.proto.
v1::ListLoginsResponse ListLogins(const store::ClusterView& view);
absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(const store::Mirror& mirror,
                                                      const v1::RemoveLoginsRequest& request);

}  // namespace uc::retention
