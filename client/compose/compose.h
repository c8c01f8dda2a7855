// Reads a Compose project into service specs. It needs no cluster, and prints nothing.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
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
  // For a caller that deploys nothing: a spec holds only its name, image, platform, pull policy and
  // dependencies. No mounted file is read, and no key is refused.
  bool outline_only = false;
  // An outline also gets the deployment's `checkout`, which takes a few calls to Git.
  bool with_checkout = false;
};

// How a secret's value is got.
struct SecretCommand {
  std::vector<std::string> words;
  std::string folder;
  // Set on top of this process's environment.
  std::map<std::string, std::string> environment;
};

struct ComposeProject {
  // Not resolved yet. The services are in order of name. Those that were not asked for, or that no
  // enabled profile includes, are `spared`.
  v1::Deployment deployment;
  // By service: those of the deployment that have a `build`, and those whose images they need. A
  // spec's image is then still the text of BuildSpec::image, for the caller to replace.
  std::map<std::string, BuildSpec> builds;
  // By name, those that the deployment uses and ResolveSecrets has not run yet.
  std::map<std::string, SecretCommand> secret_commands;
  // The first file's, as an absolute path.
  std::string folder;
  // The file's `x-context`, or empty.
  std::string context;
  // Each names its file and line.
  std::vector<std::string> warnings;
};

// InvalidArgument lists every fault found, each with its file, line and column. A key that uc does
// not honour is a fault or a warning, never dropped silently. It runs none of the project's
// commands.
absl::StatusOr<ComposeProject> LoadCompose(const ComposeOptions& options);

// Returns whether the options name any Compose file, or one is found by looking. The files need not
// be readable or valid.
bool HasComposeFiles(const ComposeOptions& options);

// Runs each of `secret_commands` once, and puts the values into the deployment. Until then a daemon
// would refuse it. With `use_terminal` they get this process's terminal and stderr.
absl::Status ResolveSecrets(ComposeProject& project,
                            const Cancellation& cancellation = Cancellation::Never(),
                            bool use_terminal = false);

struct RenderOptions {
  bool json = false;
  // If set, it gets the outline of the services that are not built, and gives their images digests.
  std::function<absl::Status(ComposeProject& outline)> pin;
};

struct RenderedCompose {
  std::string text;
  std::vector<std::string> warnings;
  // What a deploy would refuse in these files, though Docker Compose takes it; or OK.
  absl::Status refusal;
};

// The project in Docker Compose's normal form.
absl::StatusOr<RenderedCompose> RenderCompose(const ComposeOptions& options,
                                              const RenderOptions& render = {});

// This process's environment variables.
std::map<std::string, std::string> ProcessEnvironment();

}  // namespace uc
