#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace uc {

// A helper program (etcd, Caddy, wireguard-go) that is started again, with back-off, when it dies.
// It outlives this object and this process; the next one adopts it.
class ManagedProcess {
 public:
  struct Options {
    // Names NAME.pid in `run_folder` and NAME.log, which is kept small, in `log_folder`.
    std::string name;
    std::string run_folder;
    std::string log_folder;
    // Asked before each start, on any thread. An error counts as a failed start.
    std::function<absl::StatusOr<std::vector<std::string>>()> argv;
    std::map<std::string, std::string> environment;
    // Called after each start but the first, on the watching thread.
    std::function<void()> on_restart;
    // If a run has written this, another would end the same way. The next start is put off for
    // long enough that the owner can do away with it.
    std::string farewell;
  };

  // Adopts the running process, or starts one. Fails if the first start does.
  static absl::StatusOr<std::unique_ptr<ManagedProcess>> Start(Options options);

  // Ends the process of that name, if there is one, and waits for it. No object may be watching it.
  static absl::Status Terminate(const std::string& name, const std::string& run_folder);

  // Whether Start would adopt a process.
  static bool IsRunning(const std::string& name, const std::string& run_folder);

  // Stops watching, and leaves the process running.
  virtual ~ManagedProcess() = default;

  // 0 while it waits to be started again.
  virtual pid_t pid() const = 0;

  // How many times in a row it has ended within ten seconds of its start.
  virtual int quick_exits() const = 0;

  // The end of its log, for error messages.
  virtual std::string LastOutput() const = 0;
};

}  // namespace uc
