// `uc machine token ls` lists the join tokens, without their secrets.
#include "client/tokens.h"
#include "tools/uc/commands/machine/token/token_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunTokenLs(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Tokens(*client).List(session.cancellation()));
  Json json = Json::array();
  Table rows = {{"ID", "CREATED", "EXPIRES", "ADDRESSES", "DESCRIPTION"}};
  for (const v1::TokenInfo& info : list.tokens()) {
    json.push_back(TokenJson(info));
    const std::string expiry = info.has_expires_at() ? FormatUtc(info.expires_at()) : "never";
    rows.push_back({info.id(), FormatUtc(info.created_at()), HasExpired(info) ? "expired" : expiry,
                    absl::StrJoin(info.addresses(), ", "), info.description()});
  }
  session.PrintTable(json, rows);
  return kDone;
}

}  // namespace

void DeclareTokenLs(Syntax parent) {
  parent.Command("ls", "List the tokens, without their secrets", RunTokenLs)
      .Examples({"uc machine token ls"})
      .Format();
}

}  // namespace uc::cli
