// Reads a Compose project into service specs. Reading needs no cluster, and prints nothing.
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

// Says which Compose files to read, and which parts of the project to take from them.
struct ComposeOptions {
  // The files are merged in order, and "-" stands for `standard_input`. If none is given, they are
  // searched for as Docker Compose does, from `working_folder` upwards.
  std::vector<std::string> files;
  std::string standard_input;
  std::string working_folder = ".";
  // Overrides COMPOSE_PROJECT_NAME, the file's `name` and the folder's name.
  std::string project_name;
  // Files of variables to read in place of the project's .env.
  std::vector<std::string> env_files;
  std::vector<std::string> profiles;
  // Selects only these services, and enables their profiles. Their dependencies come along in the
  // deployment's `if_missing`, except for the jobs that they await, which are deployed in full.
  std::vector<std::string> services;
  // The caller's variables, which override those of .env. See ProcessEnvironment.
  std::map<std::string, std::string> environment;
  // For a caller that deploys nothing: a spec holds only its name, image, platform, pull policy and
  // dependencies. No mounted file is read, and no key is refused.
  bool outline_only = false;
  // Gives an outline the deployment's `checkout` too, which takes a few calls to Git.
  bool with_checkout = false;
};

// The command whose output is a secret's value.
struct SecretCommand {
  std::vector<std::string> words;
  std::string folder;
  // Variables that are set on top of this process's environment.
  std::map<std::string, std::string> environment;
};

// A loaded project: the deployment that it describes, and the builds and secret commands that must
// run before that deployment is sent.
struct ComposeProject {
  // The deployment is not resolved yet, and its services are sorted by name. Services that were not
  // asked for, or that no enabled profile includes, are listed as `spared`.
  v1::Deployment deployment;
  // The builds by service: of the deployment's services, and of the services whose images they
  // need. Such a spec's image is still the text of BuildSpec::image, for the caller to replace.
  std::map<std::string, BuildSpec> builds;
  // The commands that ResolveSecrets has yet to run, by the name of their secret.
  std::map<std::string, SecretCommand> secret_commands;
  // The absolute path of the first file's folder.
  std::string folder;
  // The file's `x-context`, or empty.
  std::string context;
  // Each warning names its file and line.
  std::vector<std::string> warnings;
};

// Loads a project, and runs none of its commands. InvalidArgument lists every error found, each
// with its file, line and column. A key that uc does not honour gives an error or a warning, and is
// never dropped silently.
absl::StatusOr<ComposeProject> LoadCompose(const ComposeOptions& options);

// Returns whether the options name any Compose file, or one is found by looking. The files need not
// be readable or valid.
bool HasComposeFiles(const ComposeOptions& options);

// Runs each of `secret_commands` once, and puts the values into the deployment, which a daemon
// refuses until then. With `use_terminal`, the commands get this process's terminal and stderr.
absl::Status ResolveSecrets(ComposeProject& project,
                            const Cancellation& cancellation = Cancellation::Never(),
                            bool use_terminal = false);

struct RenderOptions {
  bool json = false;
  // If set, this function receives the outline of the services that are not built, and adds digests
  // to their images.
  std::function<absl::Status(ComposeProject& outline)> pin;
};

struct RenderedCompose {
  std::string text;
  std::vector<std::string> warnings;
  // Why a deploy would refuse these files although Docker Compose accepts them, or OK.
  absl::Status refusal;
};

// Prints the project in Docker Compose's normal form.
absl::StatusOr<RenderedCompose> RenderCompose(const ComposeOptions& options,
                                              const RenderOptions& render = {});

// Returns this process's environment variables.
std::map<std::string, std::string> ProcessEnvironment();

}  // namespace uc
