// `uc secret ls` lists the secrets, without their values.
#include "client/secrets.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunSecretLs(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Secrets(*client).List(session.cancellation()));
  Json json = Json::array();
  Table rows = {{"NAME", "SET", "USED BY", "PROJECTS"}};
  for (const v1::SecretInfo& secret : list.secrets()) {
    json.push_back({{"name", secret.name()},
                    {"updated_at", TimeJson(secret.updated_at())},
                    {"used_by", ArrayOf(secret.used_by())},
                    {"projects", ArrayOf(secret.projects())}});
    rows.push_back({secret.name(), FormatAge(secret.updated_at(), absl::Now()),
                    absl::StrJoin(secret.used_by(), ", "), absl::StrJoin(secret.projects(), ", ")});
  }
  session.PrintTable(json, rows);
  return kDone;
}

}  // namespace

void DeclareSecretLs(Syntax parent) {
  parent.Command("ls", "List the secrets, without their values", RunSecretLs)
      .Examples({"uc secret ls"})
      .Format();
}

}  // namespace uc::cli
