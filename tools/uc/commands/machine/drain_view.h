// Shows a drain, for `uc machine drain` and `uc machine rm`.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::cli {

// Returns a line for each replica, under headings that say what is going to happen or, with `done`,
// what has happened.
std::string FormatDrain(const v1::DrainReport& report, bool done, const Style& style);

// Drains the machine, and shows the progress.
absl::StatusOr<v1::DrainReport> DrainAndWatch(Session& session, const v1::DrainRequest& request);

}  // namespace uc::cli
