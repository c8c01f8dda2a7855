// `uc ctx connection` chooses which of a context's connections is tried first.
#include "client/connection.h"

#include "client/contexts.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCtxConnection(Session& session, const std::string& typed) {
  UC_ASSIGN_OR_RETURN(const Target target, ChooseTarget(session.settings()));
  if (target.context.empty())
    return absl::InvalidArgumentError("with --connect there is no context to change");
  std::string address = typed;
  if (address.empty()) {
    std::vector<std::string> addresses;
    for (const Connection& one : target.connections) addresses.push_back(one.ToString());
    UC_ASSIGN_OR_RETURN(address, session.Pick("connection", addresses, addresses.front()));
  }
  UC_RETURN_IF_ERROR(PreferConnection(session.settings().config_path, target.context, address));
  session.out() << Printable(target.context + " tries " + address) << " first.\n";
  return kDone;
}

}  // namespace

void DeclareCtxConnection(Syntax parent) {
  auto [command, typed] =
      parent.Command("connection", "Choose the connection to try first", RunCtxConnection);
  command.Examples({"uc ctx connection"});
  command.Text("ADDRESS", "", typed, "As in `uc ctx ls` (default: pick from a list)");
  command.Yes();
}

}  // namespace uc::cli
