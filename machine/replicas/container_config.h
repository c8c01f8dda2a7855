#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Every container of a replica has this label, with the replica's project as its value.
inline constexpr char kProjectLabel[] = "uc.project";

// The container for `replica`. `host_addresses` are the machine's own, for host ports with a CIDR.
absl::StatusOr<ContainerConfig> MakeContainerConfig(const v1::LocalReplica& replica,
                                                    const v1::ContainerSpec& spec,
                                                    const NetworkConfig& network,
                                                    const std::vector<std::string>& host_addresses);

// The addresses of all this machine's interfaces.
std::vector<std::string> HostAddresses();

}  // namespace uc
