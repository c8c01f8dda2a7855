// `uc webhook add` has the cluster post events to a URL.
#include "absl/strings/ascii.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/utf8.h"
#include "client/events.h"
#include "tools/uc/commands/monitoring/event_flags.h"
#include "tools/uc/commands/webhook/webhook_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxLineFileBytes = 4096;

struct WebhookAddFlags {
  EventFlags events;
  // The arguments are [NAME] URL.
  Words words;
  std::string name;
  std::string secret_file;
  std::string url_file;
  std::string style = "json";
};

// Reads a file, or standard input for "-", without its last line break.
absl::StatusOr<std::string> ReadLine(Session& session, const std::string& file) {
  std::string text;
  if (file != "-") {
    UC_ASSIGN_OR_RETURN(text, ReadFile(session.PathOf(file), kMaxLineFileBytes));
  } else if (session.console().in_is_terminal) {
    return absl::InvalidArgumentError("a value typed here would show on the screen; pipe it in");
  } else {
    UC_ASSIGN_OR_RETURN(text, session.ReadInput(kMaxLineFileBytes + 1));
    if (text.size() > kMaxLineFileBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("standard input: larger than the limit of ", kMaxLineFileBytes, " bytes"));
    }
  }
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

absl::StatusOr<v1::AddWebhookRequest> RequestOf(Session& session, const WebhookAddFlags& flags) {
  if (flags.url_file == "-" && flags.secret_file == "-")
    return absl::InvalidArgumentError("only one of --url-file and --secret-file can be -");
  Words words = flags.words;
  if (!flags.name.empty()) words.insert(words.begin(), flags.name);
  if (!flags.url_file.empty()) {
    UC_ASSIGN_OR_RETURN(words.emplace_back(), ReadLine(session, flags.url_file));
  }
  if (words.empty() || words.size() > 2)
    return absl::InvalidArgumentError("give one URL, or --url-file, and at most one name");
  v1::AddWebhookRequest request;
  request.set_name(words.size() == 2 ? words[0] : "hook-" + RandomId().substr(0, 6));
  if (!IsValidUtf8(words.back())) return absl::InvalidArgumentError("the URL is not text");
  request.set_url(words.back());
  v1::WebhookStyle style = v1::WEBHOOK_STYLE_JSON;
  v1::WebhookStyle_Parse("WEBHOOK_STYLE_" + absl::AsciiStrToUpper(flags.style), &style);
  request.set_style(style);
  request.set_secret(Webhooks::NewSecret());
  if (!flags.secret_file.empty()) {
    UC_ASSIGN_OR_RETURN(*request.mutable_secret(), ReadLine(session, flags.secret_file));
  }
  UC_ASSIGN_OR_RETURN(*request.mutable_selector(), SelectorOf(flags.events));
  *request.mutable_since() = flags.events.since;
  return request;
}

absl::StatusOr<ExitCode> RunWebhookAdd(Session& session, const WebhookAddFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::AddWebhookRequest request, RequestOf(session, flags));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::WebhookInfo hook,
                      Webhooks(*client).Add(request, session.cancellation()));
  if (hook.off()) session.Warn("the cluster's webhooks are off; run: uc cluster set --webhooks on");
  Json json = WebhookJson(hook);
  std::string text = "Added the webhook " + hook.name() + ".\n";
  if (request.style() != v1::WEBHOOK_STYLE_JSON) {
    text += "To try it: uc webhook test " + hook.name() + "\n";
  } else if (flags.secret_file.empty()) {
    json["secret"] = request.secret();
    text += "Its secret, which is not shown again: " + request.secret() + "\n";
  }
  session.Print(json, text);
  return kDone;
}

}  // namespace

void DeclareWebhookAdd(Syntax parent) {
  auto [command, flags] = parent.Command("add", "Post events to a URL", RunWebhookAdd);
  command.Examples({"uc webhook add https://hooks.example.com/uc -k rollout",
                    "uc webhook add ops https://ntfy.example.com/uc --style ntfy"});
  command.Many("URL", "", flags.words, "Where to post, after a name for the webhook if you like");
  command.Name("-n,--name", "NAME", flags.name, "Its name (default: a random one)");
  command.Name("--secret-file", "FILE", flags.secret_file,
               "Sign with this secret, and make no new one; - is standard input");
  command.Name("--url-file", "FILE", flags.url_file, "Read a URL that holds a secret from here");
  command.Choice("--style", {"json", "slack", "discord", "ntfy", "heartbeat"}, flags.style,
                 "Signed events (the default), messages for people, or a sign of life each minute");
  DeclareEventFlags(command, flags.events, "Start with earlier events (default: now)");
  command.Yes();
  command.Format();
}

}  // namespace uc::cli
