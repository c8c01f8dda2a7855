// Reads and trims the access log, to which HAProxy appends a line for each request.
//
// The file is never rotated. Trimming turns its oldest part into a hole, so HAProxy needs no daemon
// and no signal, no line is lost, and a reader's offset stays valid.
#pragma once

#include <optional>
#include <string>

#include "machine/containers/streams/log_archive.h"
#include "machine/containers/streams/log_merge.h"

namespace uc::streams {

// Returns nothing for a line that is not about a request.
std::optional<v1::LogLine> ParseAccessLine(absl::string_view text);

// Pushes the requests that `request` selects into the feed. `origin` has their `replica` and
// `machine`.
absl::Status ReadAccessLog(const std::string& path, const v1::ReadLogsRequest& request,
                           const v1::LogLine& origin, LogFeed& feed);

absl::Status TrimAccessLog(const std::string& path, const LogLimits& limits, absl::Time now);

}  // namespace uc::streams
