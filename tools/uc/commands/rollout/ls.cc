// `uc rollout ls` lists the rollouts of one project or of all.
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/plan_json.h"
#include "tools/uc/output/rollout_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunRolloutLs(Session& session, const v1::RolloutName& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, name.project()));
  UC_ASSIGN_OR_RETURN(const auto list,
                      client->ListRollouts(name.project(), session.cancellation()));
  std::vector<v1::RolloutInfo> rollouts;
  for (const v1::RolloutInfo& rollout : list.rollouts()) {
    if (name.revision() == 0 || rollout.revision() == name.revision()) rollouts.push_back(rollout);
  }
  session.Print(ArrayOf(rollouts, RolloutInfoJson),
                FormatRollouts(rollouts, absl::Now(), session.OutStyle()));
  return kDone;
}

}  // namespace

void DeclareRolloutLs(Syntax parent) {
  auto [command, name] = parent.Command("ls", "List rollouts", RunRolloutLs);
  command.Examples({"uc rollout ls"});
  DeclareRolloutArgument(command, name, "all");
}

}  // namespace uc::cli
