// `uc ctx show` prints the context that commands would use.
#include "tools/uc/commands/ctx/connections_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCtxShow(Session& session) {
  UC_ASSIGN_OR_RETURN(const Target target, ChooseTarget(session.settings()));
  session.Print({{"name", target.context}, {"connections", ConnectionsJson(target.connections)}},
                Printable(target.Name()) + "\n");
  return kDone;
}

}  // namespace

void DeclareCtxShow(Syntax parent) {
  parent.Command("show", "Print the context in use", RunCtxShow).Examples({"uc ctx show"}).Format();
}

}  // namespace uc::cli
