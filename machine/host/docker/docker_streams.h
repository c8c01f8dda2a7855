// The implementation of EngineStreams that talks to Docker. It is private to this folder.
#pragma once

#include <memory>

#include "machine/host/docker/api.h"
#include "machine/host/docker/engine_streams.h"

namespace uc::docker {

// `api` must outlive the result.
std::unique_ptr<EngineStreams> MakeStreams(Api& api);

}  // namespace uc::docker
