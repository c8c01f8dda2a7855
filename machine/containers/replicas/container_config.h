#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Every container of a replica has this label, with the replica's project as its value.
inline constexpr char kProjectLabel[] = "uc.project";

// What a replica of `service` in this role runs.
v1::ContainerSpec SpecOfRole(const v1::ServiceSpec& service, v1::Replica::Role role);

// Variables are added, and the other fields replace the spec's. As in Docker, an entrypoint also
// drops the command. It has a terminal only if `overrides` has.
v1::ContainerSpec WithOverrides(v1::ContainerSpec spec, const v1::ContainerSpec& overrides);

// See LocalReplica.conduct.
v1::ContainerSpec ConductOf(const v1::ContainerSpec& spec);

// Adds a mount for each of the image's VOLUMEs that has none, and names the anonymous volumes. The
// name is the same for every container of the replica's slot.
void NameAnonymousVolumes(const v1::Replica& replica, const std::vector<std::string>& image_volumes,
                          v1::ContainerSpec& spec);

// Logs in files are rotated, unless the spec says how. `default_driver` is the engine's.
void RotateLogs(const std::string& default_driver, v1::Logging& logging);

// Whether two replicas' containers would write to one volume, or bind one port.
bool Collide(const v1::LocalReplica& one, const v1::LocalReplica& other);

// The container for `replica`. `host_addresses` are the machine's own, for host ports with a CIDR.
absl::StatusOr<ContainerConfig> MakeContainerConfig(const v1::LocalReplica& replica,
                                                    const v1::ContainerSpec& spec,
                                                    const NetworkConfig& network,
                                                    const std::vector<std::string>& host_addresses);

// The addresses of all this machine's interfaces.
std::vector<std::string> HostAddresses();

}  // namespace uc
