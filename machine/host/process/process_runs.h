// Lets code that does not own a ManagedProcess follow its starts and exits, through the files in
// the run folder.
#pragma once

#include <functional>
#include <string>

#include "base/cancellation.h"

namespace uc::process {

// The latest runs of one helper program. Each run has a unique id, which is the content of its pid
// file. An empty id means that there is no such run.
struct ProcessRuns {
  // The id of the latest run, which may have ended.
  std::string latest;
  // The id of the last run whose exit was seen, and how it exited, in the words of
  // ProcessHandle::Reap.
  std::string last_exited;
  std::string exit_reason;
};

ProcessRuns ReadRuns(const std::string& name, const std::string& run_folder);

// ManagedProcess calls RecordExit when the latest run has exited, and ForgetExit when the helper is
// terminated for good.
void RecordExit(const std::string& name, const std::string& run_folder,
                const std::string& exit_reason);
void ForgetExit(const std::string& name, const std::string& run_folder);

// Calls `on_change` at once, and again whenever ReadRuns may have something new. Blocks until
// cancelled.
void WatchRuns(const std::string& run_folder, const std::function<void()>& on_change,
               const Cancellation& cancellation);

}  // namespace uc::process
