// Finds out whether a running container is ready for traffic, without waiting for Docker's next
// health check.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// Runs the container's health check once. Without a health check, its published TCP ports must
// accept a connection; without such ports, running is enough. An error says why the container is
// not ready.
absl::Status ProbeReadiness(docker::Engine& engine, const v1::LocalReplica& replica,
                            const docker::ContainerInfo& container,
                            const Cancellation& cancellation);

// Describes a command's result, for example: exited 1: "connection refused".
std::string Describe(const docker::ExecResult& result);

// Returns how long after its start a container may take to become ready.
absl::Duration ReadinessTimeout(const docker::ContainerInfo& container);

// Returns how long a new container is watched after it becomes ready, before its rollout may
// commit.
absl::Duration MonitorPeriod(const docker::ContainerInfo& container);

}  // namespace uc::replicas
