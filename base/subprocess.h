// Runs other programs. No shell is involved: each argument stays one argument.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/fd.h"

namespace uc {

// Finds `name` on PATH, then in the system's bin and sbin folders. A name with a slash is returned
// unchanged.
absl::StatusOr<std::string> FindProgram(const std::string& name);

// Returns this process's environment variables.
std::map<std::string, std::string> OwnEnvironment();

// Describes a process for Child::Spawn. The child inherits only its three standard streams.
struct SpawnOptions {
  std::vector<std::string> argv;
  // Variables that are set on top of this process's environment.
  std::map<std::string, std::string> environment;
  // The child's standard streams; -1 means /dev/null.
  int stdin_fd = -1;
  int stdout_fd = -1;
  int stderr_fd = -1;
  // Puts the child in a session of its own, out of reach of the terminal's signals.
  bool new_session = false;
  // Keeps the child on the terminal but blocks SIGINT and SIGQUIT in it, so that only this process
  // reacts to those keys.
  bool ignore_interrupts = false;
};

// A child process that this process has started. Destroying the object kills and reaps the process,
// unless it was released. Signal may be called while another thread is in Wait.
class Child {
 public:
  static absl::StatusOr<Child> Spawn(const SpawnOptions& options);

  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Waits for the process to exit, and returns its exit code, or 128 + the signal that ended it.
  // Returns nothing if the process still runs after `timeout`.
  std::optional<int> Wait(absl::Duration timeout = absl::InfiniteDuration());

  void Signal(int signal) const;

  // Lets the process outlive this object. The caller must reap the process.
  pid_t Release();

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  // Reaps the process if it has exited.
  std::optional<int> TryReap();

  pid_t pid_;
  // The mutex keeps a signal from reaching another process that has been given a reaped one's pid.
  mutable absl::Mutex mutex_;
  std::optional<int> exit_code_ ABSL_GUARDED_BY(mutex_);
};

struct RunOptions {
  std::string input;
  std::map<std::string, std::string> environment;
  absl::Duration timeout = absl::Seconds(30);
};

struct RunResult {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// Runs a program to its end. Fails only if the program cannot start, exceeds its timeout, or prints
// more than 64 MiB. Its streams are pipes, which are closed once it has exited: a daemon that it
// leaves behind does not hold up the caller, and must not write to them.
absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options = {});

// Runs a program like RunProgram, and returns its stdout. A non-zero exit is an error that quotes
// the program's stderr.
absl::StatusOr<std::string> RunChecked(const std::vector<std::string>& argv,
                                       const RunOptions& options = {});

// Quotes `word` so that a POSIX shell reads it back as one word of plain text.
std::string ShellQuote(absl::string_view word);

}  // namespace uc
