// `uc cluster recover` restores quorum after too many machines were lost.
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

std::string DescribeRecovery(const std::string& cluster, const Words& lost,
                             const v1::RecoverResponse& plan) {
  std::string text =
      absl::StrCat("Recovery of ", cluster, "\n\n  It goes on from what ", plan.source(),
                   " last knew; later changes are lost.\n  No container is restarted.\n");
  if (!lost.empty()) {
    absl::StrAppend(&text, "  Evicted until they rejoin: ", absl::StrJoin(lost, ", "), "\n");
  }
  if (!plan.paused().empty()) {
    absl::StrAppend(&text, "  Open rollouts that pause: ", absl::StrJoin(plan.paused(), ", "),
                    "\n");
  }
  return text;
}

std::string AfterRecovery(const Words& lost, const v1::RecoverResponse& done) {
  std::string text = "The cluster is recovered, and takes changes again.\n";
  for (const std::string& machine : lost) {
    absl::StrAppend(&text, "  If ", machine, " comes back: uc machine rejoin ", machine,
                    "\n  If it is gone for good: uc machine rm ", machine, "\n");
  }
  if (!lost.empty()) text += "  To replace the lost replicas now: uc deploy\n";
  for (const std::string& project : done.paused()) {
    absl::StrAppend(&text, "  To finish the paused rollout of ", project, ": uc deploy\n");
  }
  return text;
}

absl::StatusOr<ExitCode> RunClusterRecover(Session& session, const Words& lost) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::RecoverRequest request;
  request.mutable_lost()->Add(lost.begin(), lost.end());
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->Recover(request, session.cancellation()));
  session.out() << PrintableLines(DescribeRecovery(session.target().Name(), lost, plan)) << "\n"
                << std::flush;
  if (session.flags().dry_run) return kDone;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  request.set_dry_run(false);
  const auto done = client->Recover(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status(), "See how it stands: uc machine ls");
  session.out() << PrintableLines(AfterRecovery(lost, *done));
  return kDone;
}

}  // namespace

void DeclareClusterRecover(Syntax parent) {
  auto [command, lost] = parent.Command(
      "recover", "Take changes again after too many machines were lost", RunClusterRecover);
  command.Examples({"uc cluster recover --lost m2,m3"});
  command.Many("--lost", "MACHINE", lost, "The machines to go on without").Commas();
  command.DryRun("Show what would happen and stop");
  command.Yes();
}

}  // namespace uc::cli
