#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace uc::process {

// Supervises a helper program, such as etcd, HAProxy or wireguard-go, and restarts it with back-off
// when it exits or hangs. The helper outlives this object and this process, and the next
// ManagedProcess of the same name adopts it. Thread-safe.
class ManagedProcess {
 public:
  struct Options {
    // The name for the files NAME.pid in `run_folder` and NAME.log in `log_folder`. The log is
    // rotated.
    std::string name;
    std::string run_folder;
    std::string log_folder;
    // If this is not empty, it names the log in place of `name`.
    std::string log_name;
    // If this is not empty, standard output is appended to this file, which is not rotated.
    std::string output_file;
    // Returns the command line. It is called before each start, on any thread, and an error counts
    // as a failed start.
    std::function<absl::StatusOr<std::vector<std::string>>()> argv;
    std::map<std::string, std::string> environment;
    // A callback that runs on the watching thread after each start but the first.
    std::function<void()> on_restart;
    // If a run logs this text before it exits, another run would fail in the same way. The restart
    // is then delayed long enough for the owner to remove the helper.
    std::string fatal_log_text;
    // Returns whether the helper responds, within three seconds. It runs on the watching thread
    // after each `probe_interval`. A helper that fails four probes in a row is killed.
    std::function<absl::Status()> probe;
    absl::Duration probe_interval = absl::Seconds(3);
    // Whether the helper gets the CPU before ordinary processes.
    bool urgent = false;
  };

  // Adopts the running process, or starts one. Fails if the first start does.
  static absl::StatusOr<std::unique_ptr<ManagedProcess>> Start(Options options);

  // Ends the process of that name, if there is one, and waits for its exit. No ManagedProcess may
  // be watching the process.
  static absl::Status Terminate(const std::string& name, const std::string& run_folder);

  // Sends SIGTERM and forgets the process, so that a successor can start while it finishes its
  // work. This is only for a helper that is sure to exit.
  static absl::Status Dismiss(const std::string& name, const std::string& run_folder);

  // Returns whether Start would adopt a process.
  static bool IsRunning(const std::string& name, const std::string& run_folder);

  // Stops watching, and leaves the process running.
  virtual ~ManagedProcess() = default;

  // Returns the helper's pid, or 0 while the helper waits to be restarted.
  virtual pid_t pid() const = 0;

  // Returns how many times in a row the helper has exited within ten seconds of its start.
  virtual int quick_exits() const = 0;

  // Returns the end of the helper's log, for error messages.
  virtual std::string LastOutput() const = 0;
};

}  // namespace uc::process
