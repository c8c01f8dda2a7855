#include "client/registries.h"

#include "client/transport/calls.h"
#include "uc/v1/image.grpc.pb.h"

namespace uc {

absl::StatusOr<v1::ListLoginsResponse> Registries::ListLogins(const Cancellation& cancellation) {
  return Call(transport_, &v1::Images::Stub::ListLogins, v1::ListLoginsRequest(), cancellation);
}

absl::StatusOr<v1::RemoveLoginsResponse> Registries::RemoveLogins(
    const std::vector<std::string>& names, const Cancellation& cancellation) {
  v1::RemoveLoginsRequest request;
  request.mutable_names()->Add(names.begin(), names.end());
  return Call(transport_, &v1::Images::Stub::RemoveLogins, request, cancellation, kCallTimeout,
              Tries::kOnce);
}

}  // namespace uc
