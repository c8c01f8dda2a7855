#pragma once

#include <functional>

#include "client/compose/compose.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Edits the notices of each plan before the plan is shown.
using NoticeEditor = std::function<void(v1::Plan&)>;

// Prints the plan and, if it would change something, asks for confirmation. Under JSON, stdout is
// kept for the final result, so only stderr is written.
absl::Status ConfirmPlan(Session& session, const v1::Plan& plan);

PlanOptions PlanOptionsOf(Session& session, bool pull);

// Plans the deployment, shows the plan, asks for confirmation, rolls it out and reports the
// outcome.
absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment,
                               const NoticeEditor& edit_notices = {});

// As Apply, for a Compose project. It also builds and pushes the project's images.
absl::StatusOr<ExitCode> ApplyProject(Session& session, ComposeProject project, bool pull,
                                      const DockerBuildFlags& build);

// Declares --share-volume.
void DeclareShareVolume(Syntax command, Words& volumes);

}  // namespace uc::cli
