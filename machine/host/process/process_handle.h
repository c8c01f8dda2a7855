#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "base/subprocess.h"

namespace uc {

// One process, child or not, that a pid file names. A process that later gets the same id is never
// taken for it. Destroying the handle leaves the process running.
class ProcessHandle {
 public:
  // Starts a program in a session of its own and records it in `pid_file`. Find finds it even if
  // this process is killed between the two. `options.stdin_fd` is not used.
  static absl::StatusOr<ProcessHandle> Spawn(SpawnOptions options, const std::string& pid_file);

  // The process that Spawn recorded, if it still runs.
  static std::optional<ProcessHandle> Find(const std::string& pid_file);

  pid_t pid() const { return pid_; }

  // Becomes readable when the process ends.
  int fd() const { return pidfd_.get(); }

  void Signal(int signal) const;

  // Returns whether it has ended.
  bool AwaitEnd(absl::Duration timeout) const;

  // Call it once the process has ended. Says how, as far as that is known: "exited 1".
  std::string Reap() const;

  // Sends SIGTERM, and SIGKILL after `grace`. Waits for the end and reaps.
  absl::Status Terminate(absl::Duration grace) const;

 private:
  ProcessHandle(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}

  static ProcessHandle Open(pid_t pid);

  pid_t pid_;
  Fd pidfd_;
};

}  // namespace uc
