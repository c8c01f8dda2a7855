// Whether a running container is ready for traffic, found out now instead of at Docker's pace.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Runs its health check once. With none, its published TCP ports must accept a connection; with
// none of those either, running is enough. An error says why it is not ready.
absl::Status ProbeReadiness(Engine& engine, const v1::LocalReplica& replica,
                            const ContainerInfo& container, const Cancellation& cancellation);

// As: exited 1: "connection refused".
std::string Describe(const ExecResult& result);

// How long after its start a container may take to become ready.
absl::Duration ReadinessTimeout(const ContainerInfo& container);

// How long after becoming ready a new container is watched before its rollout may commit.
absl::Duration MonitorPeriod(const ContainerInfo& container);

}  // namespace uc
