// Saves and uses the cluster's logins to private registries. Each repository has its own login.
#pragma once

#include <string>

#include "absl/time/clock.h"
#include "machine/containers/images/image_host.h"
#include "resolver/image_reference.h"
#include "uc/v1/image.pb.h"

namespace uc::images {

// Returns the id in ClusterView::logins of the login for the image's repository.
std::string LoginId(const ImageReference& image);

// SaveLogins and TryLogin implement the calls of the same names in image.proto.
absl::Status SaveLogins(const store::Mirror& mirror, const v1::SaveLoginsRequest& request,
                        absl::Time now = absl::Now());
absl::StatusOr<v1::InspectRemoteImageResponse> TryLogin(docker::Engine& engine,
                                                        const v1::TryLoginRequest& request,
                                                        const Cancellation& cancellation);

// InspectRemoteImage and PullImage use the repository's login, if there is one. If that fails they
// try without it, so that an expired login does not shut the cluster out of a public image.
absl::StatusOr<v1::InspectRemoteImageResponse> InspectRemoteImage(const ImageHost& host,
                                                                  const std::string& reference,
                                                                  const Cancellation& cancellation);
absl::Status PullImage(const ImageHost& host, const std::string& reference,
                       const Cancellation& cancellation);

}  // namespace uc::images
