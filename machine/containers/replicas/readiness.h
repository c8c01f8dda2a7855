// Finds out whether a running container is ready for traffic, without waiting for Docker's next
// health check.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// What a readiness probe has found of the published TCP ports.
struct PortFindings {
  // The port that must listen and does not, or zero.
  uint16_t closed = 0;
  // The idle ports that listen now.
  std::set<uint16_t> opened;
  // Whether the container listens on some port, and still fails its check after HeldStartTime.
  bool listens = false;
};

// Returns whether a TCP port listens beyond the loopback, in the network of the process.
bool ListensOnAnyPort(int pid);

// Runs the container's health check once. Without a health check, its published TCP ports must
// accept a connection, except for the idle ones; without such ports, running is enough. An error
// says why the container is not ready. `findings` may be null.
absl::Status ProbeReadiness(docker::Engine& engine, const v1::LocalReplica& replica,
                            const docker::ContainerInfo& container,
                            const Cancellation& cancellation, PortFindings* findings = nullptr);

// Returns a port for which a first run that has passed its probe still waits, `waited` after its
// start, or zero. A port that no replica has tried yet may open soon, or never.
uint16_t AwaitedPort(const v1::LocalReplica& replica, const PortFindings& findings,
                     absl::Duration waited);

// Returns whether a shell gives that exit code for a program that is missing or cannot be run.
inline bool MeansCannotRun(int exit_code) { return exit_code == 126 || exit_code == 127; }

// Returns whether the error of ProbeReadiness is such an exit of the health check.
bool CheckCannotRun(const absl::Status& probe);

// Describes a command's result, for example: exited 1: "connection refused".
std::string Describe(const docker::ExecResult& result);

// Returns how long after its start a container may take to become ready.
absl::Duration ReadinessTimeout(const docker::ContainerInfo& container);

// Returns for how long a container that listens and is not ready gets no calls. After that time it
// may be waiting for them, as the member of a cluster does.
absl::Duration HeldStartTime(const docker::ContainerInfo& container);

// Returns how long a new container is watched after it becomes ready, before its rollout may
// commit.
absl::Duration MonitorPeriod(const docker::ContainerInfo& container);

}  // namespace uc::replicas
