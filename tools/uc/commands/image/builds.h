// Builds and pushes images, for `uc deploy`, `uc build` and `uc image push`.
#pragma once

#include "client/builder/builds.h"
#include "client/builder/local_docker.h"
#include "client/image_push.h"
#include "client/projects.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// The flags that `uc deploy` and `uc build` pass to their builds.
struct DockerBuildFlags {
  // Each is NAME or NAME=VALUE.
  Words args;
  bool no_cache = false;
  bool pull = false;
  bool no_build = false;
  bool show_output = false;
};

// Declares --build-arg, --no-cache and --show-builds, which both commands spell alike.
void DeclareBuildFlags(Syntax command, DockerBuildFlags& flags);

// Returns the Docker engine of this computer.
LocalDocker DockerOf(const Session& session);

// Makes `options` use the local Docker engine, and show pushes at the console.
void UseDocker(Session& session, DeployOptions& options);

// Returns options that show progress and warnings at the console.
absl::StatusOr<BuildOptions> OptionsOf(Session& session, const DockerBuildFlags& flags);

}  // namespace uc::cli
