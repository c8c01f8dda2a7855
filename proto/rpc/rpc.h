// What gRPC clients and servers share.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace uc {

// The largest message that either side sends or accepts.
inline constexpr int kMaxMessageBytes = 64 << 20;

// Where a daemon listens, for root and the group `uc`.
inline constexpr char kDaemonSocket[] = "/run/uc/uc.sock";

absl::Status FromGrpc(const grpc::Status& status);

// The message is cut to fit gRPC's 8 KiB of metadata, past which the whole error would be lost.
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace uc
