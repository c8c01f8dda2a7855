// Conversions between Protobuf's durations, times and statuses and Abseil's.
#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "uc/v1/query.pb.h"

namespace uc {

absl::Duration FromProto(const google::protobuf::Duration& duration);
google::protobuf::Duration ToProto(absl::Duration duration);

absl::Time FromProto(const google::protobuf::Timestamp& time);
google::protobuf::Timestamp ToProto(absl::Time time);

absl::Status FromProto(const v1::Status& status);
v1::Status ToProto(const absl::Status& status);

}  // namespace uc
