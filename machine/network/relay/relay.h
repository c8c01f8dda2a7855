// The relay carries published ports from IPv6 visitors to containers, which have only IPv4.
//
// nftables sends every such flow to one port, where a process of its own takes it. That process
// asks the kernel which port was called, and calls the same port on 127.0.0.1, so the rules for
// IPv4 choose the replica. It therefore needs no table of routes, and works while ucd is stopped.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "machine/host/process/managed_process.h"

namespace uc::relay {

// The command of ucd that runs RunProcess.
inline constexpr char kProcessCommand[] = "relay";

// Returns whether the kernel has IPv6.
bool IsPossible();

// Starts the process or adopts it, and returns once it listens. A process of an earlier ucd is
// kept, with its connections.
absl::StatusOr<std::unique_ptr<process::ManagedProcess>> Start(const process::Folders& folders);

// Ends the process. Nothing may be watching it.
absl::Status Remove(const process::Folders& folders);

// Relays, and returns only if it cannot. `control_path` is a socket that greets each caller.
absl::Status RunProcess(const std::string& control_path);

}  // namespace uc::relay
