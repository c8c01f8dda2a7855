// The cluster's logins to private registries, one for each repository.
#pragma once

#include <map>
#include <string>

#include "absl/time/clock.h"
#include "machine/images/images.h"
#include "uc/v1/image.pb.h"

namespace uc {

// The ids of logins in ClusterView::images start with this.
inline constexpr char kLoginRows[] = "logins/";

// By their ids in ClusterView::images.
std::map<std::string, v1::LoginInfo> StoredLogins(const ClusterView& view);

// As the calls of the same names in image.proto.
v1::ListLoginsResponse ListLogins(const ClusterView& view);
absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(const Mirror& mirror,
                                                      const v1::RemoveLoginsRequest& request);
absl::Status SaveLogins(const Mirror& mirror, const v1::SaveLoginsRequest& request,
                        absl::Time now = absl::Now());
absl::StatusOr<v1::InspectRemoteImageResponse> TryLogin(Engine& engine,
                                                        const v1::TryLoginRequest& request,
                                                        const Cancellation& cancellation);

// These two use the repository's login, if there is one. If that fails they try without, so that a
// login that has expired does not shut the cluster out of a public image.
absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(const ImageHost& host,
                                                                  const std::string& reference,
                                                                  const Cancellation& cancellation);
absl::Status PullImage(const ImageHost& host, const std::string& reference,
                       const Cancellation& cancellation);

}  // namespace uc
