// Splits a copy of the store into parts that each fit in one gRPC message.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "uc/v1/setup.pb.h"

namespace uc {

// Calls `send` with the copy in parts of about a megabyte. A larger value gets a part of its own.
// Merging the parts gives the copy again. There is always at least one part, and `send` may move
// from it.
absl::Status SendInParts(const v1::StoreCopy& copy,
                         absl::FunctionRef<absl::Status(v1::StoreCopy& part)> send);

}  // namespace uc
