// `uc cert rm` removes a certificate that was added.
#include "client/certificates.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCertRm(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  Certificates certificates(*client);
  UC_ASSIGN_OR_RETURN(const auto added, certificates.List(session.cancellation()));
  const auto found = std::ranges::find(added, name, &v1::AddedCertificate::name);
  if (found == added.end()) {
    return absl::NotFoundError(absl::StrCat("no added certificate has the name ", QuoteInput(name),
                                            "; see the names with: uc cert ls"));
  }
  if (!found->sites().empty()) {
    session.out() << "These sites get another added certificate, or an automatic one: "
                  << Printable(absl::StrJoin(found->sites(), ", ")) << ".\n"
                  << std::flush;
  }
  UC_RETURN_IF_ERROR(session.Confirm(absl::StrCat("Remove ", name, " and its key for good?")));
  const auto removed = certificates.Remove(name, session.cancellation());
  if (!removed.ok()) return session.Unfinished(removed.status());
  if (const absl::Status gone = certificates.AwaitGone(*removed, session.cancellation());
      !gone.ok()) {
    return session.PartlyDone(absl::StrCat("the certificate is removed, but ", gone.message()));
  }
  session.out() << "Removed " << name << ".\n";
  return kDone;
}

}  // namespace

void DeclareCertRm(Syntax parent) {
  auto [command, name] =
      parent.Command("rm", "Remove a certificate that you have added", RunCertRm);
  command.Examples({"uc cert rm shop.example.com", "uc cert rm '*.example.com'"});
  command.Name("NAME", "", name, "Its name in uc cert ls").Required();
  command.Yes();
}

}  // namespace uc::cli
