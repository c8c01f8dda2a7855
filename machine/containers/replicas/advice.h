// Says where the setting comes from that a replica has failed, and gives the line to write instead.
// Each text is whole sentences, and is empty if no setting is to blame.
#pragma once

#include <cstdint>
#include <string>

#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

std::string AdviseOnHealthCheck(const v1::LocalReplica& record,
                                const docker::ContainerInfo& container);

// `port` is a container port that must listen, and does not.
std::string AdviseOnPort(const v1::LocalReplica& record, uint16_t port);

// `container` has exited.
std::string AdviseOnExit(const v1::LocalReplica& record, const docker::ContainerInfo& container);

}  // namespace uc::replicas
