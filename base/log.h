// Logging to stderr, for daemons. The client library reports through callbacks instead.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace uc {

// Copies every later log line to `fd`, which must stay open.
void CopyLogTo(int fd);

// Stops writing log lines to stderr. This is for parts of the daemon that run in another program.
void KeepLogOffStderr();

void WriteLogLine(absl::string_view level, absl::string_view message);

template <typename... Pieces>
void LogInfo(const Pieces&... pieces) {
  WriteLogLine("info", absl::StrCat(pieces...));
}

template <typename... Pieces>
void LogWarning(const Pieces&... pieces) {
  WriteLogLine("warn", absl::StrCat(pieces...));
}

// Logs a failure that the caller can do nothing about. The same failure of the same `activity` is
// logged once a minute, so that retry loops do not flood the log.
void LogIfError(absl::string_view activity, const absl::Status& status);

}  // namespace uc
