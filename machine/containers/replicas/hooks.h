// Runs a service's `post_start` and `pre_stop` commands inside its container.
#pragma once

#include <string>

#include "machine/host/docker/engine.h"

namespace uc::replicas {

// Runs the hooks in order, and stops at the first that fails.
absl::Status RunHooks(docker::Engine& engine, const std::string& container,
                      const google::protobuf::RepeatedPtrField<v1::Hook>& hooks,
                      const Cancellation& stopping);

}  // namespace uc::replicas
