// `uc registry logout` removes stored registry logins.
#include "client/registries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunRegistryLogout(Session& session, const Words& names) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto result = Registries(*client).RemoveLogins(names, session.cancellation());
  if (!result.ok())
    return session.Unfinished(result.status(), "The logins may be gone. See: uc registry ls");
  for (const v1::LoginInfo& login : result->removed()) {
    session.out() << "Removed the login for " << Printable(login.repository()) << ".\n";
    if (login.projects().empty()) continue;
    session.Warn(absl::StrCat("until a deploy stores a login again, machines can only copy ",
                              login.repository(), " from each other; it is used by ",
                              absl::StrJoin(login.projects(), ", ")));
  }
  return kDone;
}

}  // namespace

void DeclareRegistryLogout(Syntax parent) {
  auto [command, names] = parent.Command("logout", "Remove stored logins", RunRegistryLogout);
  command.Examples({"uc registry logout ghcr.io", "uc registry logout ghcr.io/acme/web"});
  command.Many("NAME", "", names, "A repository, or a registry for all of its repositories")
      .Required();
  command.Yes();
}

}  // namespace uc::cli
