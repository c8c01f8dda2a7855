// What the run folder tells of a ManagedProcess, for whoever does not own it.
#pragma once

#include <functional>
#include <string>

#include "base/cancellation.h"

namespace uc {

// A run is named by a text that no other run has. Empty means none.
struct ProcessRuns {
  // It may have ended.
  std::string latest;
  // The last whose end was seen, and how that was, as ProcessHandle::Reap says it.
  std::string ended;
  std::string ending;
};

ProcessRuns ReadRuns(const std::string& name, const std::string& run_folder);

// For ManagedProcess: the latest run has ended; and there is to be no other.
void NoteEnding(const std::string& name, const std::string& run_folder, const std::string& ending);
void ForgetEnding(const std::string& name, const std::string& run_folder);

// Calls `look` at once, and whenever ReadRuns may have something new, until cancelled.
void WatchRuns(const std::string& run_folder, const std::function<void()>& look,
               const Cancellation& cancellation);

}  // namespace uc
