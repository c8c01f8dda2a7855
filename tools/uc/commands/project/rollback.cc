// `uc rollback` deploys an earlier revision of a project or of one service.
#include "tools/uc/commands/project/change.h"
#include "tools/uc/commands/project/history_target.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct RollbackFlags {
  HistoryTarget target;
  uint64_t to = 0;
  bool old_secrets = false;
};

absl::StatusOr<ExitCode> RunRollback(Session& session, const RollbackFlags& flags) {
  UC_ASSIGN_OR_RETURN(const auto subject, LocateHistory(session, flags.target));
  ChangeOptions options = ChangeOptionsOf(session, "rollback");
  options.old_secrets = flags.old_secrets;
  UC_ASSIGN_OR_RETURN(
      const ChangeReport report,
      Revisions(session.client()).RollBack(subject, flags.to, options, session.cancellation()));
  return ShowReport(session, report);
}

}  // namespace

void DeclareRollback(Syntax parent) {
  auto [command, flags] = parent.Command("rollback", "Go back to an earlier revision", RunRollback);
  command.Examples({"uc rollback", "uc rollback web --to 5"});
  command.Name("SERVICE", "", flags.target.service, "Only this service (default: the project)");
  command.Revision("--to", flags.to, "The revision (default: the one before)");
  command.Flag("--old-secrets", flags.old_secrets,
               "Also bring back the values that the cluster's secrets had then");
  DeclareProject(command, flags.target);
  command.SkipHealth();
  command.RolloutFlags();
}

}  // namespace uc::cli
