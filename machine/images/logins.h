// The cluster's logins to private registries, one for each repository.
#pragma once

#include <string>

#include "machine/images/images.h"
#include "uc/v1/image.pb.h"

namespace uc {

// As the calls of the same names in image.proto.
absl::Status SaveLogins(const Mirror& mirror, const v1::SaveLoginsRequest& request);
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
