// `uc scale` sets the number of a service's replicas.
#include "tools/uc/commands/project/change.h"
#include "tools/uc/commands/service/patch.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunServiceScale(Session& session, const PatchFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::ServicePatch patch, NewPatch(flags));
  return ApplyPatch(session, flags, patch, ChangeOptionsOf(session, "scale"));
}

}  // namespace

void DeclareServiceScale(Syntax parent) {
  auto [command, flags] =
      parent.Command("scale", "Set the number of a service's replicas", RunServiceScale);
  command.Examples({"uc scale web 5"});
  DeclarePatchFlags(command, flags);
  command.Number("REPLICAS", flags.replicas, "How many containers").Required();
}

}  // namespace uc::cli
