// `uc machine token create`, or `uc machine token` alone, makes a token with which machines join by
// themselves.
#include "client/tokens.h"
#include "tools/uc/commands/machine/token/token_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct TokenCreateFlags {
  std::string description;
  // A token with no lifetime never expires.
  std::optional<absl::Duration> lifetime = absl::Hours(24);
  Words addresses;
};

absl::Status ReadLifetime(const std::string& text, std::optional<absl::Duration>& lifetime) {
  lifetime.reset();
  if (text == "never") return absl::OkStatus();
  if (absl::ParseDuration(text, &lifetime.emplace()) && *lifetime > absl::ZeroDuration() &&
      *lifetime <= absl::Hours(24 * 365)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("give a time of up to a year, such as 90m or 720h, or never");
}

absl::StatusOr<ExitCode> RunTokenCreate(Session& session, const TokenCreateFlags& flags) {
  v1::CreateTokenRequest request;
  request.set_description(flags.description);
  if (flags.lifetime) *request.mutable_lifetime() = ToProto(*flags.lifetime);
  for (const std::string& address : flags.addresses) request.add_addresses(address);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto made = Tokens(*client).Create(request, session.cancellation());
  if (!made.ok())
    return session.Unfinished(made.status(),
                              "A token may have been made. See: uc machine token ls");
  Json json = TokenJson(made->info());
  json["token"] = made->token();
  session.Print(json, made->token() + "\n");
  session.Progress(absl::StrCat(
      "Whoever has this token can join a machine with `ucd join`, and is "
      "then root on all. It ",
      flags.lifetime ? "expires at " + FormatUtc(made->info().expires_at()) : "never expires",
      ". Revoke it with: uc machine token revoke ", made->info().id()));
  return kDone;
}

void DeclareTokenFlags(Syntax command) {
  auto& flags = command.Runs(RunTokenCreate);
  command.Examples(
      {"uc machine token create", "uc machine token create --ttl never --description workers"});
  command.Text("--description", "TEXT", flags.description, "What it is for");
  command.Value("--ttl", "DURATION", "It expires after this, such as 1h, or never (default: 24h)",
                [&flags](const std::string& text) { return ReadLifetime(text, flags.lifetime); });
  command
      .List("--address", "HOST[:PORT]", flags.addresses,
            "Where new machines ask (default: the machines' addresses)")
      .Commas();
  command.Yes();
  command.Format();
}

}  // namespace

void DeclareTokenCreate(Syntax parent) {
  DeclareTokenFlags(parent);
  DeclareTokenFlags(parent.Group("create", "Make a token, as with no command"));
}

}  // namespace uc::cli
