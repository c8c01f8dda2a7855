#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "uc/v1/setup.pb.h"

namespace uc {

// Gives `send` the copy in parts of about a megabyte, or of one larger value. Merging the parts
// gives the copy again. There is at least one, and `send` may take its content.
absl::Status SendInParts(const v1::StoreCopy& copy,
                         absl::FunctionRef<absl::Status(v1::StoreCopy& part)> send);

}  // namespace uc
