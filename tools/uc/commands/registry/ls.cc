// `uc registry ls` lists the registry logins that the cluster stores.
#include "client/registries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunRegistryLs(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Registries(*client).ListLogins(session.cancellation()));
  Json json = Json::array();
  Table rows = {{"REPOSITORY", "USER", "SAVED", "NEEDED BY"}};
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
  session.PrintTable(json, rows);
  return kDone;
}

}  // namespace

void DeclareRegistryLs(Syntax parent) {
  parent.Command("ls", "List the stored logins, without their secrets", RunRegistryLs)
      .Examples({"uc registry ls"})
      .Format();
}

}  // namespace uc::cli
