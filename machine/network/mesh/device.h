#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/managed_process.h"
#include "machine/network/mesh/options.h"
#include "machine/network/mesh/wireguard.h"

namespace uc::mesh {

// Manages the WireGuard interface with its key, address and routes, but not its peers. The kernel's
// WireGuard is used if there is one, and wireguard-go otherwise. The interface outlives this
// object.
class Device {
 public:
  // Creates or adopts the interface. `on_restart` is called, on another thread, when wireguard-go
  // has been restarted and so has lost its settings.
  static absl::StatusOr<std::unique_ptr<Device>> Open(Options options,
                                                      std::function<void()> on_restart);

  // Removes the interface and its routes. No Device may exist during the call.
  static absl::Status Remove(const process::Folders& folders);

  // `process` is wireguard-go, or null if the kernel provides the interface.
  Device(Options options, std::unique_ptr<process::ManagedProcess> process);

  // Corrects any setting that differs from the options, and returns WireGuard's state.
  absl::StatusOr<WireGuardState> Restore() const;

  std::string implementation() const { return process_ ? "wireguard-go" : "kernel"; }

 private:
  absl::StatusOr<WireGuardState> AwaitState() const;
  absl::Status RestoreAddressing() const;

  Options options_;
  std::unique_ptr<process::ManagedProcess> process_;
};

}  // namespace uc::mesh
