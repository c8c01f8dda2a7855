// The cluster's logins to private registries, with the projects that still need each.
#pragma once

#include <map>
#include <string>

#include "machine/cluster/store/mirror.h"
#include "uc/v1/image.pb.h"

namespace uc {

// By their ids in ClusterView::images.
std::map<std::string, v1::LoginInfo> StoredLogins(const ClusterView& view);

// As the calls of the same names in image.proto.
v1::ListLoginsResponse ListLogins(const ClusterView& view);
absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(const Mirror& mirror,
                                                      const v1::RemoveLoginsRequest& request);

}  // namespace uc
