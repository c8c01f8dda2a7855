#include "machine/host/process/process_runs.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/log.h"

namespace uc {
namespace {

constexpr int kAgainMs = 2000;

std::string EndFile(const std::string& name, const std::string& run_folder) {
  return absl::StrCat(run_folder, "/", name, ".end");
}

std::string LatestRun(const std::string& name, const std::string& run_folder) {
  return ReadFile(absl::StrCat(run_folder, "/", name, ".pid")).value_or("");
}

}  // namespace

ProcessRuns ReadRuns(const std::string& name, const std::string& run_folder) {
  ProcessRuns runs;
  std::string note;
  // Repeat until the pid file is the same before and after, so that both files are from one moment.
  for (std::string before = "?"; before != runs.latest;) {
    before = LatestRun(name, run_folder);
    note = ReadFile(EndFile(name, run_folder)).value_or("");
    runs.latest = LatestRun(name, run_folder);
  }
  const std::pair<std::string, std::string> parts = absl::StrSplit(note, absl::MaxSplits('\n', 1));
  std::tie(runs.ending, runs.ended) = parts;
  return runs;
}

void NoteEnding(const std::string& name, const std::string& run_folder, const std::string& ending) {
  LogIfError("noting the end of " + name,
             WriteFileAtomically(EndFile(name, run_folder),
                                 absl::StrCat(ending, "\n", LatestRun(name, run_folder))));
}

void ForgetEnding(const std::string& name, const std::string& run_folder) {
  RemoveAll(EndFile(name, run_folder)).IgnoreError();
}

void WatchRuns(const std::string& run_folder, const std::function<void()>& look,
               const Cancellation& cancellation) {
  const Fd stop(eventfd(0, EFD_CLOEXEC));
  const Cancellation::Hook hook(cancellation, [&] { eventfd_write(stop.get(), 1); });
  const Fd changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  // The system limits the number of inotify watches. Without a watch, the loop polls.
  const bool watched =
      stop.valid() && inotify_add_watch(changes.get(), run_folder.c_str(),
                                        IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE) >= 0;
  while (!cancellation.cancelled()) {
    std::array<pollfd, 2> events = {
        {{.fd = changes.get(), .events = POLLIN}, {.fd = stop.get(), .events = POLLIN}}};
    look();
    poll(events.data(), events.size(), watched ? -1 : kAgainMs);
    for (std::array<char, 4096> unread = {};
         read(changes.get(), unread.data(), unread.size()) > 0;) {
    }
  }
}

}  // namespace uc
