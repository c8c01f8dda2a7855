// `uc cert ls` lists every site's certificate, and the added ones that serve no site.
#include "client/certificates.h"
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/certificate_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCertLs(Session& session, const std::string& machine) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto added, Certificates(*client).List(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const v1::MachineReply reply, InspectIngress(session, machine, false));
  const CertificateList list =
      ListOfCertificates(reply.payload().inspect_ingress(), added, absl::Now());
  session.PrintTable(list.json, list.rows);
  return kDone;
}

}  // namespace

void DeclareCertLs(Syntax parent) {
  auto [command, machine] =
      parent.Command("ls", "List the sites' certificates, and the added ones", RunCertLs);
  command.Examples({"uc cert ls"});
  command.Name("-m,--machine", "NAME", machine, "As this machine serves them");
  command.Format();
}

}  // namespace uc::cli
