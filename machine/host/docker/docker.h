#pragma once

#include <memory>
#include <string>

#include "machine/host/docker/engine.h"

namespace uc {

// Docker Engine 20.10 or later, on its unix socket. It need not be running yet: the API version is
// agreed at the first call, and again after the engine has been away.
std::unique_ptr<Engine> ConnectToDocker(std::string socket);

}  // namespace uc
