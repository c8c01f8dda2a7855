// A drain as the user sees it, for `machine drain` and `machine rm`.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc/framework/session.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::cli {

// A line for each replica, under headings that say what is to happen, or with `done` what has.
std::string FormatDrain(const v1::DrainReport& report, bool done, const Style& style);

// Drains, and shows its progress.
absl::StatusOr<v1::DrainReport> DrainAndWatch(Session& session, const v1::DrainRequest& request);

}  // namespace uc::cli
