// Checks of a new machine's settings, which both the client and the daemon run.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/ipv4.h"

namespace uc {

inline constexpr uint16_t kDefaultWireguardPort = 51820;

absl::Status ValidateMachineName(absl::string_view name);

inline constexpr size_t kMaxMachineLabels = 64;
absl::Status ValidateMachineLabel(absl::string_view key, absl::string_view value);

// Parses the value of --network. Empty text gives the default network.
absl::StatusOr<Ipv4Prefix> ParseClusterNetwork(absl::string_view text);

}  // namespace uc
