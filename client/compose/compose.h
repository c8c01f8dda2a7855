// Reads a Compose project into service specs. Reading needs no cluster, and prints nothing.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "client/compose/build_spec.h"
#include "client/compose/convert/local_files.h"
#include "client/compose/convert/secret_command.h"
#include "client/compose/load/options.h"
#include "uc/v1/spec.pb.h"

namespace uc {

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
  // The local paths that the services mount. The deployment holds as many of them as fit, and names
  // the others as blobs, which Projects::Deploy pushes.
  std::vector<LocalFiles> local_files;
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
