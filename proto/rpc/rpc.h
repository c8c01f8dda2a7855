// The constants and status conversions that gRPC clients and servers share.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace uc {

// The largest message that either side sends or accepts.
inline constexpr int kMaxMessageBytes = 64 << 20;

// The unix socket on which a daemon listens. Only root and the group `uc` can open it.
inline constexpr char kDaemonSocket[] = "/run/uc/uc.sock";

absl::Status FromGrpc(const grpc::Status& status);

// Converts a status, and truncates its message to fit gRPC's 8 KiB of metadata. Past that limit the
// whole error would be lost.
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace uc
