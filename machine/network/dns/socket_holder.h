// The socket holder, a small process that keeps sockets open while the daemon restarts.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"

namespace uc::dns {

// A program that uses HeldSockets is run again as `PROGRAM hold-sockets PATH`, and must then call
// HoldSockets(PATH). That call returns only if it fails.
inline constexpr char kHoldSocketsCommand[] = "hold-sockets";
absl::Status HoldSockets(const std::string& path);

// Sockets of which the holder process keeps copies, so that they stay open when this process exits.
// While this object exists, it restarts a holder that dies and hands the sockets over again.
class HeldSockets {
 public:
  using Opener = std::function<absl::StatusOr<std::vector<Fd>>()>;

  // Takes over the holder's sockets if they were left under the same `label`. Otherwise closes
  // them, and hands the holder new sockets from `open`. The holder keeps the sockets after this
  // object is destroyed.
  static absl::StatusOr<std::unique_ptr<HeldSockets>> Acquire(const process::Folders& folders,
                                                              std::string label,
                                                              const Opener& open);

  // Ends the holder, which closes its sockets. No HeldSockets may exist during the call.
  static absl::Status Release(const process::Folders& folders);

  const std::vector<Fd>& sockets() const { return sockets_; }

 private:
  HeldSockets(process::Folders folders, std::string label);

  absl::Status WatchHolder();
  absl::Status SendToHolder() const;

  const process::Folders folders_;
  const std::string label_;
  std::vector<Fd> sockets_;
  std::unique_ptr<process::ManagedProcess> holder_;
};

}  // namespace uc::dns
