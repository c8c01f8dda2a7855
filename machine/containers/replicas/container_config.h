// Turns a service's spec into the configuration of one replica's container.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// Every container of a replica has this label, with the replica's project as its value.
inline constexpr char kProjectLabel[] = "uc.project";

// Returns the container spec for a replica of `service`, as the replica's role asks for.
v1::ContainerSpec SpecOfRole(const v1::ServiceSpec& service, const v1::Replica& replica);

// Applies a one-off container's overrides. Environment variables are added, and the other fields
// replace the spec's. As in Docker, a new entrypoint also drops the command. The container has a
// terminal only if `overrides` asks for one.
v1::ContainerSpec WithOverrides(v1::ContainerSpec spec, const v1::ContainerSpec& overrides);

// Returns the parts of the spec that say how the container is restarted and stopped. See
// LocalReplica.runtime_spec.
v1::ContainerSpec RuntimeSpecOf(const v1::ContainerSpec& spec);

// Adds a mount for each VOLUME of the image that has none, and names the anonymous volumes. Every
// container of the replica's slot gets the same names.
void NameAnonymousVolumes(const v1::Replica& replica, const std::vector<std::string>& image_volumes,
                          v1::ContainerSpec& spec);

// Turns on the rotation of log files, unless the spec configures it. `default_driver` is the
// engine's log driver.
void RotateLogs(const std::string& default_driver, v1::Logging& logging);

// Returns whether two replicas' containers would write to the same volume or bind the same port.
bool Collide(const v1::LocalReplica& one, const v1::LocalReplica& other);

// Returns the configuration of the replica's container. `host_addresses` are the machine's own
// addresses, among which a host port with a CIDR chooses.
absl::StatusOr<docker::ContainerConfig> MakeContainerConfig(
    const v1::LocalReplica& replica, const v1::ContainerSpec& spec,
    const docker::NetworkConfig& network, const std::vector<std::string>& host_addresses);

// Returns the ports that Docker is to list for the replica: those of `expose`, and the TCP and UDP
// ports that the cluster forwards to it. Proxies such as Traefik choose a container's port from
// them.
std::vector<std::string> ExposedPorts(const v1::ServiceSpec& service, const v1::Replica& replica);

// Returns the addresses of all this machine's interfaces.
std::vector<std::string> HostAddresses();

}  // namespace uc::replicas
