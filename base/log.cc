#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/fd.h"

namespace uc {
namespace {

std::atomic<int> copy_fd = -1;
std::atomic<bool> to_stderr = true;

// Returns whether `line` was logged in the last minute. If not, records it as logged now.
bool WasLoggedRecently(const std::string& line) {
  static auto& mutex = *new absl::Mutex;
  static auto& logged = *new std::map<std::string, absl::Time>;
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(&mutex);
  std::erase_if(logged, [&](const auto& entry) { return now - entry.second > absl::Minutes(1); });
  return !logged.emplace(line, now).second;
}

}  // namespace

void CopyLogTo(int fd) { copy_fd = fd; }

void KeepLogOffStderr() { to_stderr = false; }

void WriteLogLine(absl::string_view level, absl::string_view message) {
  const std::string line =
      absl::StrCat(absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()), " ",
                   level, " ", message, "\n");
  if (to_stderr) std::fwrite(line.data(), 1, line.size(), stderr);
  if (copy_fd >= 0) WriteAll(copy_fd, line).IgnoreError();
}

void LogIfError(absl::string_view activity, const absl::Status& status) {
  if (status.ok()) return;
  const std::string line = absl::StrCat(activity, ": ", status.message());
  if (!WasLoggedRecently(line)) LogWarning(line);
}

}  // namespace uc
