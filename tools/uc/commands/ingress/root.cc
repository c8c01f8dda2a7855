// `uc ingress root` prints the root certificate of the cluster's own authority.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunIngressRoot(Session& session) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, "", false));
  const std::string& root = reply.payload().inspect_ingress().root_certificate();
  if (root.empty())
    return absl::FailedPreconditionError("the cluster makes its root once it has quorum");
  session.out() << PrintableLines(root);
  return kDone;
}

}  // namespace

void DeclareIngressRoot(Syntax parent) {
  parent
      .Command("root", "Print the root certificate of the cluster's own authority", RunIngressRoot)
      .Examples({"uc ingress root > root.crt"});
}

}  // namespace uc::cli
