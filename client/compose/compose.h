// Reads a Compose project into service specs. It needs no cluster, and prints nothing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compose/build_spec.h"
#include "uc/v1/spec.pb.h"

namespace uc {

struct ComposeOptions {
  // Merged in order; "-" is `standard_input`. With none, they are found as Docker Compose does,
  // from `working_folder` upwards.
  std::vector<std::string> files;
  std::string standard_input;
  std::string working_folder = ".";
  // Beats COMPOSE_PROJECT_NAME, the file's `name` and the folder's name.
  std::string project_name;
  // Read in place of the project's .env.
  std::vector<std::string> env_files;
  std::vector<std::string> profiles;
  // Only these, whose profiles are enabled by that. What they depend on comes along in
  // `if_missing`, but for the jobs that they await, which come in full.
  std::vector<std::string> services;
  // The caller's variables, which beat those of .env. See ProcessEnvironment.
  std::map<std::string, std::string> environment;
};

struct ComposeProject {
  // Not resolved yet. The services are in order of name.
  v1::Deployment deployment;
  // By service, for those of the deployment that have a `build`. Their specs hold the same text as
  // BuildSpec::image, which the caller replaces with the built image's name.
  std::map<std::string, BuildSpec> builds;
  // The first file's, as an absolute path.
  std::string folder;
  // The file's `x-context`, or empty.
  std::string context;
  // Each names its file and line.
  std::vector<std::string> warnings;
};

// InvalidArgument lists every fault found, each with its file, line and column. A key that uc does
// not honour is a fault or a warning, never dropped silently.
absl::StatusOr<ComposeProject> LoadCompose(const ComposeOptions& options);

// This process's environment variables.
std::map<std::string, std::string> ProcessEnvironment();

}  // namespace uc
