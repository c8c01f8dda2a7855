#pragma once

#include <string>

namespace uc::replicas {

// Kills the processes of a container that the engine takes for stopped, and returns how many there
// were. An engine that is killed while it starts a container loses track of it: the process runs
// on, with its address and its volumes, and the container cannot be started again.
int KillStrays(const std::string& container_id);

}  // namespace uc::replicas
