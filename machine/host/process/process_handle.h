#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "base/subprocess.h"

namespace uc::process {

// A handle on the process that a pid file names, which need not be a child of this process. A later
// process that reuses the pid is never mistaken for it. Destroying the handle leaves the process
// running.
class ProcessHandle {
 public:
  // Starts a program in a session of its own and records it in `pid_file`. Find still finds the
  // program if the caller is killed between those two steps. `options.stdin_fd` is ignored.
  static absl::StatusOr<ProcessHandle> Spawn(SpawnOptions options, const std::string& pid_file);

  // Returns the process that Spawn recorded, if it still runs.
  static std::optional<ProcessHandle> Find(const std::string& pid_file);

  // Returns the pid in the file, or 0. Unlike Find, this never reaps a process that has exited.
  static pid_t RecordedPid(const std::string& pid_file);

  pid_t pid() const { return pid_; }

  // Returns a descriptor that becomes readable when the process exits.
  int fd() const { return pidfd_.get(); }

  void Signal(int signal) const;

  // Waits for at most `timeout`, and returns whether the process has exited.
  bool AwaitExit(absl::Duration timeout) const;

  // Reaps a process that has exited, and describes the exit, such as "exited 1". For a process that
  // is not our child, the description is just "ended".
  std::string Reap() const;

  // Sends SIGTERM, and SIGKILL after `grace`. Waits for the exit and reaps the process.
  absl::Status Terminate(absl::Duration grace) const;

 private:
  ProcessHandle(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}

  static ProcessHandle Open(pid_t pid);

  pid_t pid_;
  Fd pidfd_;
};

}  // namespace uc::process
