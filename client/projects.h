// A whole deploy, as `uc deploy` does it: build, plan, ask, push and roll out.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/builder/builds.h"
#include "client/client.h"
#include "client/compose/compose.h"

namespace uc {

struct DeployOptions {
  // If `plan.seed` is unset, one seed is chosen for all the plans of a deploy.
  PlanOptions plan;
  // Stops after the plan. The outcome then has no result.
  bool dry_run = false;
  // Returns as soon as the rollout has started. The outcome then has a revision, but no result.
  bool detach = false;

  // Applies to the project's `build` sections. Deploy fills in `machine_platforms` and
  // `on_warning`.
  BuildOptions build;
  LocalDocker::Options docker;
  // Gives the secrets' `x-command`s this process's terminal and stderr, so that they can prompt.
  bool use_terminal = false;

  // Receives the warnings about the files, the builds and the deploy, but for those that held for
  // the committed revision too. If `on_plan` is unset, it also receives the plan's warnings.
  std::function<void(const std::string&)> on_warning;
  // Sees each plan before anything is pushed or changed. If it returns an error, the deploy ends
  // with that error.
  std::function<absl::Status(const v1::Plan&)> on_plan;
  // Follows the push of each image.
  std::function<void(const OwnImage&, const PushProgress&)> on_push;
  // Is called when a push has ended, even if it has failed.
  std::function<void()> on_pushed;
  // Follows the rollout.
  Client::OnEvent on_event;
  // Takes the place of Client::Deploy, for a program that starts and follows the rollout itself.
  std::function<absl::StatusOr<v1::Outcome>(const PlannedDeploy&)> roll_out;
  // Follows the push of each large local path, which waits in `docker.spool_folder` meanwhile.
  // `on_pushed` is called after each.
  std::function<void(const std::string& path, const PushProgress&)> on_push_files;
};

// Returns true if the requested state runs now: the rollout was committed, or there was nothing to
// do.
bool Succeeded(const v1::Outcome& outcome);

// Deploys projects from start to finish. It combines the builder with Client::Plan and
// Client::Deploy, and plans again if the cluster changes in between. The class is thread-safe, and
// must not outlive the client.
class Projects {
 public:
  explicit Projects(Client& client) : client_(client) {}

  // Builds the project's images, runs its secrets' commands, plans, pushes the images and the large
  // local paths that the plan needs, and rolls out. By default the author is this process's user.
  // After an error nothing has changed, unless RolloutMayGoOn is true of it.
  absl::StatusOr<v1::Outcome> Deploy(ComposeProject project, const DeployOptions& options = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // Works like Deploy, for a deployment that does not come from a Compose file.
  absl::StatusOr<v1::Outcome> Apply(v1::Deployment deployment, const DeployOptions& options = {},
                                    const Cancellation& cancellation = Cancellation::Never());

  // Returns the value for BuildOptions::machine_platforms. An empty `machines` means every machine.
  // An unknown machine is NotFound.
  absl::StatusOr<std::map<std::string, std::string>> MachinePlatforms(
      const std::vector<std::string>& machines = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Pushes an image from the user's Docker with Client::PushImage. Of the options, it uses
  // `docker`, `on_push` and `on_pushed`. With `tag`, the receiving machine tags the image with its
  // name.
  absl::StatusOr<PushProgress> Push(const OwnImage& image, bool tag,
                                    const DeployOptions& options = {},
                                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
