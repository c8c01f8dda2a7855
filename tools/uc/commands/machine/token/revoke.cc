// `uc machine token revoke` invalidates join tokens.
#include "client/tokens.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct TokenRevokeFlags {
  Words ids;
};

absl::StatusOr<ExitCode> RunTokenRevoke(Session& session, const TokenRevokeFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_RETURN_IF_ERROR(Tokens(*client).Revoke(flags.ids, session.cancellation()));
  session.out() << "Revoked " << Count(flags.ids.size(), "token")
                << ". Machines that have joined stay.\n";
  return kDone;
}

}  // namespace

void DeclareTokenRevoke(Syntax parent) {
  auto [command, flags] = parent.Command("revoke", "Make tokens useless", RunTokenRevoke);
  command.Examples({"uc machine token revoke 3f9a1c2b"});
  command.Many("ID", "", flags.ids, "Their ids").Required();
  command.Yes();
}

}  // namespace uc::cli
