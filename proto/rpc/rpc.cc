#include "proto/rpc/rpc.h"

#include "absl/strings/str_cat.h"

namespace uc {

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  // Percent-encoding on the wire can triple a byte.
  constexpr size_t kMaxBytes = 2500;
  const absl::string_view message = status.message();
  return {static_cast<grpc::StatusCode>(status.code()),
          absl::StrCat(message.substr(0, kMaxBytes), message.size() > kMaxBytes ? "..." : "")};
}

}  // namespace uc
