#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/managed_process.h"
#include "machine/network/mesh/mesh.h"
#include "machine/network/mesh/wireguard.h"

namespace uc {

// The mesh interface with its key, address and routes, but not its peers. It outlives this object.
class MeshDevice {
 public:
  // Makes or adopts it. `on_restart` is called, on another thread, when wireguard-go has been
  // started again and so has lost its settings.
  static absl::StatusOr<std::unique_ptr<MeshDevice>> Open(Mesh::Options options,
                                                          std::function<void()> on_restart);

  // No MeshDevice may exist.
  static absl::Status Remove(const Folders& folders);

  // With no process, the interface is the kernel's.
  MeshDevice(Mesh::Options options, std::unique_ptr<ManagedProcess> process);

  // Sets whatever is not as it should be, and returns WireGuard's state.
  absl::StatusOr<WireGuardState> Restore() const;

  std::string implementation() const { return process_ ? "wireguard-go" : "kernel"; }

 private:
  absl::StatusOr<WireGuardState> AwaitState() const;
  absl::Status RestoreAddressing() const;

  Mesh::Options options_;
  std::unique_ptr<ManagedProcess> process_;
};

}  // namespace uc
