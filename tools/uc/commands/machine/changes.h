// Changes a machine's settings, for `uc machine update` and `uc machine rename`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

struct MachineChanges {
  std::string machine;
  std::optional<std::string> name;
  std::optional<std::string> public_ip;
  std::vector<std::string> wireguard_endpoints;
  // Each is KEY=VALUE.
  std::vector<std::string> labels;
  std::vector<std::string> removed_labels;
  bool spot = false;
  bool no_spot = false;
};

// Asks to confirm the settings that differ, applies them, and prints the result.
absl::StatusOr<ExitCode> ChangeMachine(Session& session, const MachineChanges& flags);

}  // namespace uc::cli
