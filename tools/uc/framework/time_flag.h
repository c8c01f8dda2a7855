#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/timestamp.pb.h"

namespace uc::cli {

// Parses an age, a date or a time. One without a zone is local.
absl::Status ParseTimeFlag(const std::string& text, google::protobuf::Timestamp& time);

}  // namespace uc::cli
