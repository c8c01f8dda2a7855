// `uc cluster show` prints the settings that `uc cluster set` changes.
#include "tools/uc/commands/cluster/policy.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunClusterShow(Session& session) { return ChangePolicy(session, {}); }

}  // namespace

void DeclareClusterShow(Syntax parent) {
  parent.Command("show", "Print those settings", RunClusterShow)
      .Examples({"uc cluster show"})
      .Format();
}

}  // namespace uc::cli
