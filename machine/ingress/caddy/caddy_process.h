#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"
#include "machine/ingress/caddy/caddy_admin.h"
#include "machine/ingress/caddy/caddy_config.h"
#include "machine/ingress/caddy/caddy_program.h"

namespace uc::caddy {

// The Caddy process and its files. Caddy always starts with no site, so that no snippet can keep it
// down, and gets its configuration through its admin socket. Only one thread at a time may call
// Adopt, Load or Stop. The other methods are thread-safe.
class CaddyProcess {
 public:
  // Makes the folders, the secret and Caddy's own certificate, which last until the machine
  // restarts. `on_restart` runs when Caddy has been started again, and so has lost its
  // configuration.
  static absl::StatusOr<std::unique_ptr<CaddyProcess>> Open(const process::Folders& folders,
                                                            std::function<void()> on_restart);

  // Stops Caddy, and deletes its files. No CaddyProcess may exist.
  static absl::Status Remove(const process::Folders& folders);

  const CaddySettings& settings() const { return settings_; }
  const CaddyProgram& program() const { return program_; }
  const CaddyAdmin& admin() const { return admin_; }

  // Supervises a Caddy that an earlier daemon has left running, if there is one.
  absl::Status Adopt();

  // Starts Caddy if necessary, and loads `config` unless it is in force. FailedPrecondition means
  // that Caddy has refused it.
  absl::Status Load(const std::string& config);

  absl::Status Stop();

  // Returns whether Caddy has been adopted or started, and has not been stopped since.
  bool supervised() const;

  // Returns an error while a supervised Caddy waits to be restarted.
  absl::Status CheckRunning() const;

 private:
  CaddyProcess(process::Folders folders, CaddySettings settings, std::function<void()> on_restart);

  absl::Status Supervise();
  // Returns the configuration in force, once a Caddy that is starting listens.
  absl::StatusOr<std::string> AwaitConfig() const;

  const process::Folders folders_;
  const CaddySettings settings_;
  const std::function<void()> on_restart_;
  const CaddyProgram program_;
  const CaddyAdmin admin_;
  mutable absl::Mutex mutex_;
  std::unique_ptr<process::ManagedProcess> process_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::caddy
