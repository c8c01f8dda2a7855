#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compose/compose.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

// Edits the notices of each plan, before it is shown.
using Remarks = std::function<void(v1::Plan&)>;

// With JSON, stdout gets one document at the end, and people read stderr until then.
void ShowPlan(Session& session, const v1::Plan& plan);

PlanOptions PlanOptionsOf(Session& session, bool pull);

// Plans, shows, asks, rolls out and reports. It names the user in the deployment's author.
absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment,
                               const Remarks& remark = {});

// The same for a project, whose images it builds and pushes.
absl::StatusOr<ExitCode> ApplyProject(Session& session, ComposeProject project,
                                      const DeployCommand& command);

// Applies each after a change to the machines. One that fails is reported, and the others go on.
ExitCode Restore(Session& session, const std::vector<v1::Deployment>& restorations);

}  // namespace uc::cli
