// `uc secret share` lets more projects use a secret's value.
#include "client/secrets.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct SecretShareFlags {
  std::string name;
  Words with_projects;
  std::string project;
};

absl::StatusOr<ExitCode> RunSecretShare(Session& session, const SecretShareFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::SecretInfo info,
                      Secrets(*client, flags.project)
                          .Share(flags.name, flags.with_projects, session.cancellation()));
  session.out() << "This value of " << flags.name << " is now for "
                << Printable(absl::StrJoin(info.projects(), ", ")) << ".\n";
  return kDone;
}

}  // namespace

void DeclareSecretShare(Syntax parent) {
  auto [command, flags] =
      parent.Command("share", "Let more projects deploy a secret's value", RunSecretShare);
  command.Examples({"uc secret share mail_key blog"});
  command.Name("NAME", "", flags.name, "Its name").Required().Completes(NameKind::kSecret);
  command.Many("PROJECT", "", flags.with_projects, "The projects that get it too").Required();
  command.Name("--project-name", "PROJECT", flags.project, "Share this project's own value");
}

}  // namespace uc::cli
