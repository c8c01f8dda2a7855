#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"
#include "machine/ingress/haproxy/layout.h"
#include "machine/ingress/haproxy/runtime_api.h"

namespace uc::haproxy {

// HAProxy's processes and files. The class starts and reloads HAProxy, and has it restarted when it
// ends or hangs. Only the const methods are thread-safe.
class Instance {
 public:
  explicit Instance(process::Folders folders);

  static absl::Status Remove(const process::Folders& folders);
  static absl::StatusOr<std::string> Version();

  const std::string& folder() const { return folder_; }
  const RuntimeApi& api() const { return api_; }

  bool IsRunning() const;

  // Returns the configuration file as it is now, or an empty string.
  std::string ReadConfig() const;

  // Makes the files those of `layout`, and deletes all others.
  absl::Status WriteFiles(const Layout& layout);

  // Adopts HAProxy, or starts it from the files. `on_restart` runs on another thread.
  absl::Status Supervise(std::function<void()> on_restart);

  // Waits until the master responds.
  absl::Status AwaitMaster();

  // Has a new worker read the files, and waits until only that worker routes requests. Returns
  // InvalidArgument if HAProxy rejects the files, in which case the old worker carries on.
  absl::Status Reload();

  // Returns an error that quotes the end of HAProxy's log.
  absl::Status NotRunning() const;

 private:
  void ExpectLoading();
  absl::Status Probe();

  const process::Folders folders_;
  const std::string folder_;
  const RuntimeApi api_;
  // The files as they were last written.
  std::map<std::string, std::string> files_;
  // HAProxy does not respond while it loads its files. These fields say how long it may take, and
  // until when the present load may last.
  std::atomic<int64_t> load_seconds_ = 10;
  std::atomic<int64_t> loading_until_unix_ = 0;
  std::unique_ptr<process::ManagedProcess> process_;
};

}  // namespace uc::haproxy
