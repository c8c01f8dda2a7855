// `uc cluster repair` restores or deletes the values of the store that cannot be decoded.
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunClusterRepair(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::RepairStoreRequest request;
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->RepairStore(request, session.cancellation()));
  if (plan.values().empty()) {
    session.out() << "Nothing to do: every value in the store can be read.\n";
    return kDone;
  }
  session.out() << "Values in the store of " << Printable(session.target().Name())
                << " that cannot be read:\n\n";
  for (const v1::UnreadableValue& value : plan.values()) {
    request.add_keys(value.key());
    session.out() << "  " << Printable(value.key())
                  << (value.has_earlier() ? ": put its last good value back\n"
                                          : ": delete it, for this machine has no earlier value\n");
  }
  session.out() << "\n" << std::flush;
  if (session.flags().dry_run) return kDone;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  request.set_dry_run(false);
  const auto done = client->RepairStore(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status());
  session.out() << "Repaired " << Count(done->values_size(), "value") << ".\n";
  return kDone;
}

}  // namespace

void DeclareClusterRepair(Syntax parent) {
  Syntax command =
      parent.Command("repair", "Mend values of the store that cannot be read", RunClusterRepair);
  command.Examples({"uc cluster repair --dry-run"});
  command.DryRun("List the values and stop");
  command.Yes();
}

}  // namespace uc::cli
