#include "machine/host/process/process_runs.h"

#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"
#include "machine/host/process/await_ready.h"

namespace uc::process {
namespace {

constexpr absl::Duration kPollInterval = absl::Seconds(2);

std::string ExitFile(const std::string& name, const std::string& run_folder) {
  return absl::StrCat(run_folder, "/", name, ".end");
}

std::string LatestRun(const std::string& name, const std::string& run_folder) {
  return ReadFile(absl::StrCat(run_folder, "/", name, ".pid")).value_or("");
}

}  // namespace

ProcessRuns ReadRuns(const std::string& name, const std::string& run_folder) {
  ProcessRuns runs;
  std::string exit_record;
  // Repeat until the pid file is the same before and after, so that both files are from one moment.
  for (std::string before = "?"; before != runs.latest;) {
    before = LatestRun(name, run_folder);
    exit_record = ReadFile(ExitFile(name, run_folder)).value_or("");
    runs.latest = LatestRun(name, run_folder);
  }
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(exit_record, absl::MaxSplits('\n', 1));
  std::tie(runs.exit_reason, runs.last_exited) = parts;
  return runs;
}

void RecordExit(const std::string& name, const std::string& run_folder,
                const std::string& exit_reason) {
  LogIfError("noting the end of " + name,
             WriteFileAtomically(ExitFile(name, run_folder),
                                 absl::StrCat(exit_reason, "\n", LatestRun(name, run_folder))));
}

void ForgetExit(const std::string& name, const std::string& run_folder) {
  RemoveAll(ExitFile(name, run_folder)).IgnoreError();
}

void WatchRuns(const std::string& run_folder, const std::function<void()>& on_change,
               const Cancellation& cancellation) {
  const Fd stop(eventfd(0, EFD_CLOEXEC));
  const Cancellation::Hook hook(cancellation, [&] { eventfd_write(stop.get(), 1); });
  const Fd changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  // The system limits the number of inotify watches. Without a watch, the loop polls.
  const bool watched =
      stop.valid() && inotify_add_watch(changes.get(), run_folder.c_str(),
                                        IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE) >= 0;
  while (!cancellation.cancelled()) {
    on_change();
    AwaitReady(changes.get(), POLLIN, stop,
               watched ? absl::InfiniteFuture() : absl::Now() + kPollInterval);
    for (std::array<char, 4096> unread = {};
         read(changes.get(), unread.data(), unread.size()) > 0;) {
    }
  }
}

}  // namespace uc::process
