// machine token create, ls and revoke.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/tokens.h"
#include "proto/convert.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"

namespace uc::cli {
namespace {

struct CreateTokenCommand {
  std::string description;
  // None means that it never expires.
  std::optional<absl::Duration> lifetime = absl::Hours(24);
  Words addresses;
};

struct ListTokensCommand {};

struct RevokeTokensCommand {
  Words ids;
};

bool HasExpired(const v1::TokenInfo& info) {
  return info.has_expires_at() && FromProto(info.expires_at()) <= absl::Now();
}

Json TokenJson(const v1::TokenInfo& info) {
  return {{"id", info.id()},
          {"description", info.description()},
          {"created_at", FormatUtc(info.created_at())},
          {"expires_at", TimeJson(info.expires_at())},
          {"expired", HasExpired(info)},
          {"addresses", ArrayOf(info.addresses())}};
}

absl::StatusOr<ExitCode> Execute(Session& session, const CreateTokenCommand& command) {
  v1::CreateTokenRequest request;
  request.set_description(command.description);
  if (command.lifetime) *request.mutable_lifetime() = ToProto(*command.lifetime);
  for (const std::string& address : command.addresses) request.add_addresses(address);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto made = Tokens(*client).Create(request, session.cancellation());
  if (!made.ok())
    return session.Unfinished(made.status(),
                              "A token may have been made. See: uc machine token ls");
  Json json = TokenJson(made->info());
  json["token"] = made->token();
  session.console().out << (session.flags().json ? JsonText(json) : made->token() + "\n");
  session.Progress(absl::StrCat(
      "Whoever has this token can join a machine with `ucd join`, and is "
      "then root on all. It ",
      command.lifetime ? "expires at " + FormatUtc(made->info().expires_at()) : "never expires",
      ". Revoke it with: uc machine token revoke ", made->info().id()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListTokensCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Tokens(*client).List(session.cancellation()));
  Json json = Json::array();
  std::vector<Words> rows = {{"ID", "CREATED", "EXPIRES", "ADDRESSES", "DESCRIPTION"}};
  for (const v1::TokenInfo& info : list.tokens()) {
    json.push_back(TokenJson(info));
    const std::string expiry = info.has_expires_at() ? FormatUtc(info.expires_at()) : "never";
    rows.push_back({info.id(), FormatUtc(info.created_at()), HasExpired(info) ? "expired" : expiry,
                    absl::StrJoin(info.addresses(), ", "), info.description()});
  }
  session.console().out << (session.flags().json ? JsonText(json)
                                                 : FormatTable(rows, session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RevokeTokensCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_RETURN_IF_ERROR(Tokens(*client).Revoke(command.ids, session.cancellation()));
  session.console().out << "Revoked " << Count(command.ids.size(), "token")
                        << ". Machines that have joined stay.\n";
  return kDone;
}

absl::Status ReadLifetime(const std::string& text, std::optional<absl::Duration>& lifetime) {
  lifetime.reset();
  if (text == "never") return absl::OkStatus();
  if (absl::ParseDuration(text, &lifetime.emplace()) && *lifetime > absl::ZeroDuration() &&
      *lifetime <= absl::Hours(24 * 365)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("give a time of up to a year, such as 90m or 720h, or never");
}

void DeclareCreate(Syntax app) {
  auto& command = app.Runs<CreateTokenCommand>();
  app.Examples(
      {"uc machine token create", "uc machine token create --ttl never --description workers"});
  app.Text("--description", "TEXT", command.description, "What it is for");
  app.Value("--ttl", "DURATION", "It expires after this, such as 1h, or never (default: 24h)",
            [&command](const std::string& text) { return ReadLifetime(text, command.lifetime); });
  app.List("--address", "HOST[:PORT]", command.addresses,
           "Where new machines ask (default: the machines' addresses)")
      .Commas();
  app.Yes();
  app.Format();
}

}  // namespace

void DeclareTokenCommands(Syntax machine) {
  Syntax group = machine.Group("token", "Make a token with which machines join by themselves");
  DeclareCreate(group);
  DeclareCreate(group.Group("create", "Make a token, as with no command"));
  group.Command<ListTokensCommand>("ls", "List the tokens, without their secrets")
      .first.Examples({"uc machine token ls"})
      .Format();
  auto [app, revoke] = group.Command<RevokeTokensCommand>("revoke", "Make tokens useless");
  app.Examples({"uc machine token revoke 3f9a1c2b"});
  app.Many("ID", "", revoke.ids, "Their ids").Required();
  app.Yes();
}

}  // namespace uc::cli
