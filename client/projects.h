// A deploy from beginning to end, as `uc deploy` does it: build, plan, push and roll out.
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
  // Unless it has a seed, one is chosen for all the plans of a deploy.
  PlanOptions plan;
  // Ends after the plan. The outcome then has no result.
  bool dry_run = false;

  // For a project's `build`s. Its machines and its `on_warning` are filled in.
  BuildOptions build;
  LocalDocker::Options docker;
  // Gives secrets' `x-command`s this process's terminal and stderr, so that they can prompt.
  bool use_terminal = false;

  // Of the files, the builds and the deploy; without `on_plan`, of the plan too.
  std::function<void(const std::string&)> on_warning;
  // Sees each plan, before anything is pushed or changed. An error ends the deploy with that error.
  std::function<absl::Status(const v1::Plan&)> on_plan;
  std::function<void(const OwnImage&, const PushProgress&)> on_push;
  Client::OnEvent on_event;
  // Takes the place of Client::Deploy, for a caller that shows and steers the rollout itself.
  std::function<absl::StatusOr<v1::Outcome>(const PlannedDeploy&)> roll_out;
};

// Whether what was asked for runs now: it was committed, or there was nothing to do.
bool Succeeded(const v1::Outcome& outcome);

// Thread-safe. It must not outlive the client.
class Projects {
 public:
  explicit Projects(Client& client) : client_(client) {}

  // Builds the project's images, runs its secrets' commands, and applies its deployment, pushing
  // the images that the plan needs.
  absl::StatusOr<v1::Outcome> Deploy(ComposeProject project, const DeployOptions& options = {},
                                     const Cancellation& cancellation = Cancellation::Never());

  // Plans and rolls out, and plans again if the cluster changes in between. By default the author
  // is this process's user. After an error nothing has changed, unless RolloutMayGoOn.
  absl::StatusOr<v1::Outcome> Apply(v1::Deployment deployment, const DeployOptions& options = {},
                                    const Cancellation& cancellation = Cancellation::Never());

  // For BuildOptions::machine_platforms. No `machines` means all; NotFound names an unknown one.
  absl::StatusOr<std::map<std::string, std::string>> MachinePlatforms(
      const std::vector<std::string>& machines = {},
      const Cancellation& cancellation = Cancellation::Never());

  // Client::PushImage for an image of the user's Docker, with the options' `docker` and `on_push`.
  // With `tag`, the machine that receives it gives it its name.
  absl::StatusOr<PushProgress> Push(const OwnImage& image, bool tag,
                                    const DeployOptions& options = {},
                                    const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
