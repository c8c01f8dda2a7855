// The implementation of EngineStreams that talks to Docker. It is private to this folder.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/http/http.h"
#include "machine/host/docker/engine_streams.h"

namespace uc::docker {

// `api_version` returns the API version that has been negotiated with the engine on `socket`.
std::unique_ptr<EngineStreams> MakeStreams(
    std::string socket, std::function<absl::StatusOr<std::string>()> api_version);

}  // namespace uc::docker
