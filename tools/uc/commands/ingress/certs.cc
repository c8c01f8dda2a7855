// `uc ingress certs` lists the sites' certificates.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/certificate_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunIngressCerts(Session& session, const std::string& machine) {
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, machine, false));
  const CertificateList list =
      ListOfCertificates(reply.payload().inspect_ingress(), {}, absl::Now());
  session.PrintTable(list.json, list.rows);
  return kDone;
}

}  // namespace

void DeclareIngressCerts(Syntax parent) {
  auto [command, machine] =
      parent.Command("certs", "List the sites' certificates", RunIngressCerts);
  command.Examples({"uc ingress certs"});
  command.Name("-m,--machine", "NAME", machine, "As this machine serves them");
  command.Format();
}

}  // namespace uc::cli
