// The implementation of Engine that talks to Docker.
#pragma once

#include <memory>
#include <string>

#include "machine/host/docker/engine.h"

namespace uc::docker {

// Returns a client for Docker Engine 20.10 or later on the unix socket `socket`. Docker need not be
// running yet: the API version is negotiated at the first call, and again after Docker has been
// unreachable.
std::unique_ptr<Engine> ConnectToDocker(std::string socket);

}  // namespace uc::docker
