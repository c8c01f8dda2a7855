#include "tools/uc/framework/time_flag.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/events.h"
#include "proto/convert.h"
#include "resolver/quote.h"

namespace uc::cli {

absl::Status ParseTimeFlag(const std::string& text, google::protobuf::Timestamp& time) {
  const absl::StatusOr<v1::EventStart> start = ParseEventStart(text, absl::LocalTimeZone());
  if (!start.ok() || start->has_cursor()) {
    return absl::InvalidArgumentError(absl::StrCat(
        QuoteInput(text),
        " is not a time such as 10m, 2d, 2026-03-01, 2026-03-01T12:00:00Z or 1772366400"));
  }
  const absl::Time when =
      start->has_age() ? absl::Now() - FromProto(start->age()) : FromProto(start->time());
  time = ToProto(std::max(when, absl::UnixEpoch()));
  return absl::OkStatus();
}

}  // namespace uc::cli
