// `uc machine token revoke` invalidates join tokens.
#include "client/tokens.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunTokenRevoke(Session& session, const Words& ids) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_RETURN_IF_ERROR(Tokens(*client).Revoke(ids, session.cancellation()));
  session.out() << "Revoked " << Count(ids.size(), "token")
                << ". Machines that have joined stay.\n";
  return kDone;
}

}  // namespace

void DeclareTokenRevoke(Syntax parent) {
  auto [command, ids] = parent.Command("revoke", "Make tokens useless", RunTokenRevoke);
  command.Examples({"uc machine token revoke 3f9a1c2b"});
  command.Many("ID", "", ids, "Their ids").Required();
  command.Yes();
}

}  // namespace uc::cli
