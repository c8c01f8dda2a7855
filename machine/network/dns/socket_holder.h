// A small process that keeps sockets open while the daemon is away.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"

namespace uc {

// A program that uses HeldSockets is run again as `PROGRAM hold-sockets PATH`, and must then call
// HoldSockets(PATH), which returns only if it fails.
inline constexpr char kHoldSocketsCommand[] = "hold-sockets";
absl::Status HoldSockets(const std::string& path);

class HeldSockets {
 public:
  using Opener = std::function<absl::StatusOr<std::vector<Fd>>()>;

  // Takes over the held sockets if they were left under `label`. Otherwise closes them, and has
  // those from `open` held. They stay held when this object is gone.
  static absl::StatusOr<std::unique_ptr<HeldSockets>> Acquire(const Folders& folders,
                                                              std::string label,
                                                              const Opener& open);

  // Ends the holder. No HeldSockets may exist.
  static absl::Status Release(const Folders& folders);

  const std::vector<Fd>& sockets() const { return sockets_; }

 private:
  HeldSockets(Folders folders, std::string label);

  absl::Status WatchHolder();
  absl::Status Deposit() const;

  const Folders folders_;
  const std::string label_;
  std::vector<Fd> sockets_;
  std::unique_ptr<ManagedProcess> holder_;
};

}  // namespace uc
