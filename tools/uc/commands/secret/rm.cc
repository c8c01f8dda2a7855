// `uc secret rm` removes secrets that no service uses.
#include "client/secrets.h"
#include "resolver/validate.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct SecretRmFlags {
  Words names;
  std::string project;
};

absl::StatusOr<ExitCode> RunSecretRm(Session& session, const SecretRmFlags& flags) {
  for (const std::string& name : flags.names) UC_RETURN_IF_ERROR(ValidateSecretName(name));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const std::string names = absl::StrJoin(flags.names, ", ");
  UC_RETURN_IF_ERROR(session.Confirm(absl::StrCat("Remove ", names, " for good?")));
  UC_RETURN_IF_ERROR(Secrets(*client, flags.project).Remove(flags.names, session.cancellation()));
  session.out() << "Removed " << names << ".\n";
  return kDone;
}

}  // namespace

void DeclareSecretRm(Syntax parent) {
  auto [command, flags] = parent.Command("rm", "Remove secrets that no service uses", RunSecretRm);
  command.Examples({"uc secret rm db_password"});
  command.Many("NAME", "", flags.names, "Their names").Required().Completes(NameKind::kSecret);
  command.Name("--project-name", "PROJECT", flags.project, "Remove this project's own");
  command.Yes();
}

}  // namespace uc::cli
