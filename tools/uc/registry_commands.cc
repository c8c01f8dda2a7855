// registry ls and logout.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/registries.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"

namespace uc::cli {
namespace {

struct ListLoginsCommand {};

struct LogoutCommand {
  Words names;
};

absl::StatusOr<ExitCode> Execute(Session& session, const ListLoginsCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Registries(*client).ListLogins(session.cancellation()));
  Json json = Json::array();
  std::vector<Words> rows = {{"REPOSITORY", "USER", "SAVED", "NEEDED BY"}};
  for (const v1::LoginInfo& login : list.logins()) {
    json.push_back({{"registry", login.registry()},
                    {"repository", login.repository()},
                    {"username", login.username()},
                    {"saved_at", TimeJson(login.saved_at())},
                    {"projects", ArrayOf(login.projects())}});
    rows.push_back({login.repository(), login.username(),
                    login.has_saved_at() ? FormatUtc(login.saved_at()) : "",
                    absl::StrJoin(login.projects(), ", ")});
  }
  session.console().out << (session.flags().json ? JsonText(json)
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const LogoutCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto result = Registries(*client).RemoveLogins(command.names, session.cancellation());
  if (!result.ok())
    return session.Unfinished(result.status(), "The logins may be gone. See: uc registry ls");
  for (const v1::LoginInfo& login : result->removed()) {
    session.console().out << "Removed the login for " << Printable(login.repository()) << ".\n";
    if (login.projects().empty()) continue;
    session.Warn(absl::StrCat("until a deploy stores a login again, machines can only copy ",
                              login.repository(), " from each other; it is used by ",
                              absl::StrJoin(login.projects(), ", ")));
  }
  return kDone;
}

}  // namespace

void DeclareRegistryCommands(Syntax group) {
  group.Command<ListLoginsCommand>("ls", "List the stored logins, without their secrets")
      .first.Examples({"uc registry ls"})
      .Format();
  auto [app, logout] = group.Command<LogoutCommand>("logout", "Remove stored logins");
  app.Examples({"uc registry logout ghcr.io", "uc registry logout ghcr.io/acme/web"});
  app.Many("NAME", "", logout.names, "A repository, or a registry for all of its repositories")
      .Required();
  app.Yes();
}

}  // namespace uc::cli
