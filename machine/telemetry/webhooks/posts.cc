#include "machine/telemetry/webhooks/posts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "base/version.h"
#include "proto/convert.h"
#include "proto/events/event_text.h"
#include "proto/text.h"

namespace uc::webhooks {
namespace {

using v1::Event;

constexpr absl::Duration kPostTimeout = absl::Seconds(10);
// Discord takes 2,000 characters.
constexpr size_t kMaxQuotedBytes = 1200;
constexpr size_t kMaxMessageBytes = 1900;

// A message for people. The title has no text from outside, so it can go into a header.
struct ChatMessage {
  std::string title;
  std::string text;
  bool urgent = false;
};

std::string Shortened(const std::string& text, size_t bytes) {
  return text.size() <= bytes ? text : ValidUtf8(text.substr(0, bytes)) + "...";
}

ChatMessage DescribeProblem(const Event& event) {
  const v1::Problem& problem = event.problem();
  const std::string message = Shortened(problem.message(), kMaxQuotedBytes);
  if (event.status() == Event::STATUS_BEGAN)
    return {"Problem", absl::StrCat(message, "\n", problem.advice(), ": ", problem.command()),
            true};
  const absl::Duration lasted = FromProto(event.time()) - FromProto(problem.began_at());
  return {"Resolved",
          absl::StrCat("After ", absl::FormatDuration(absl::Ceil(lasted, absl::Minutes(1))),
                       ", this is no longer so: ", message)};
}

ChatMessage DescribeOutcome(const Event& event) {
  const Event::Rollout& rollout = event.rollout();
  const std::string name = absl::StrCat(event.project(), "/", event.revision());
  std::string text =
      absl::StrCat(name, " (", Shortened(absl::StrJoin(rollout.services(), ", "), 300), ")");
  const v1::Author& author = rollout.author();
  if (!author.command().empty()) absl::StrAppend(&text, ", uc ", author.command());
  if (!author.user().empty()) absl::StrAppend(&text, " by ", author.user());
  if (!author.git_commit().empty())
    absl::StrAppend(&text, ", commit ", author.git_commit().substr(0, 7));
  if (event.status() == Event::STATUS_COMMITTED) return {"Deployed", text};
  absl::StrAppend(&text, "\n", Shortened(event.reason(), kMaxQuotedBytes),
                  "\nSee how it ended: uc rollout status ", name);
  return {event.status() == Event::STATUS_ROLLED_BACK ? "Deploy rolled back"
          : event.status() == Event::STATUS_PAUSED    ? "Deploy paused"
                                                      : "Deploy abandoned",
          text, true};
}

ChatMessage DescribeEvent(const Event& event) {
  if (event.has_problem()) return DescribeProblem(event);
  if (event.has_rollout()) return DescribeOutcome(event);
  return {"Event", absl::StrCat(KindWord(event.kind()), " ", StatusWord(event.status()), " ",
                                event.replica(), event.agent(), " on ", event.machine(),
                                event.reason().empty() ? "" : ": ", event.reason())};
}

std::string Dump(const nlohmann::json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

HttpRequest MakeSignedRequest(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                              absl::Time now) {
  const std::string time = absl::StrCat(absl::ToUnixSeconds(now));
  const std::string body = EventJson(event);
  const std::string signature =
      HmacSha256Hex(webhook.secret(), absl::StrCat(event.id(), ".", time, ".", body));
  return {.method = "POST",
          .url = webhook.url(),
          .headers = {"Content-Type: application/json", "Expect:",
                      absl::StrCat("User-Agent: uc/", Version()), "Uc-Event-Id: " + event.id(),
                      "Uc-Timestamp: " + time, "Uc-Signature: sha256=" + signature},
          .body = body,
          .body_sink = [](absl::string_view) { return absl::OkStatus(); },
          .timeout = kPostTimeout};
}

bool IsWorthPosting(const v1::AddWebhookRequest& webhook, const v1::Event& event) {
  if (event.status() == Event::STATUS_BEGAN &&
      std::ranges::count(event.problem().told(), webhook.name()) > 0)
    return false;
  if (webhook.style() == v1::WEBHOOK_STYLE_JSON) return true;
  return webhook.style() != v1::WEBHOOK_STYLE_HEARTBEAT && !event.has_gap() &&
         event.status() != Event::STATUS_STARTED && event.status() != Event::STATUS_ROLLING_BACK &&
         event.status() != Event::STATUS_RESUMED;
}

HttpRequest MakeRequest(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                        const v1::ClusterSettings& cluster, absl::Time now) {
  HttpRequest request = MakeSignedRequest(webhook, event, now);
  if (webhook.style() == v1::WEBHOOK_STYLE_JSON) return request;
  request.headers = {"Expect:", absl::StrCat("User-Agent: uc/", Version())};
  request.body.clear();
  if (webhook.style() == v1::WEBHOOK_STYLE_HEARTBEAT) {
    request.method = "GET";
    return request;
  }
  const ChatMessage message = DescribeEvent(event);
  const std::string title = absl::StrCat(
      message.title, " in ",
      cluster.domain().empty() ? "the cluster " + cluster.id().substr(0, 8) : cluster.domain());
  const std::string text = Shortened(absl::StrCat(title, ": ", message.text), kMaxMessageBytes);
  if (webhook.style() == v1::WEBHOOK_STYLE_NTFY) {
    request.headers.insert(request.headers.end(),
                           {"Content-Type: text/plain; charset=utf-8", "Title: " + title,
                            message.urgent ? "Priority: high" : "Priority: default"});
    request.body = Shortened(message.text, kMaxMessageBytes);
    return request;
  }
  // A container's output must not be able to mention everyone.
  request.headers.emplace_back("Content-Type: application/json");
  request.body =
      webhook.style() == v1::WEBHOOK_STYLE_SLACK
          ? Dump({{"text",
                   absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})},
                  {"mrkdwn", false}})
          : Dump({{"content", text}, {"allowed_mentions", {{"parse", nlohmann::json::array()}}}});
  return request;
}

absl::Status Post(const v1::AddWebhookRequest& webhook, const v1::Event& event,
                  const v1::ClusterSettings& cluster, const SendFunction& send,
                  const Cancellation& cancellation) {
  HttpRequest request = MakeRequest(webhook, event, cluster, absl::Now());
  request.cancellation = &cancellation;
  UC_ASSIGN_OR_RETURN(const HttpResponse response, send(request));
  return response.ok() ? absl::OkStatus()
                       : absl::UnavailableError(absl::StrCat("answered ", response.status));
}

}  // namespace uc::webhooks
