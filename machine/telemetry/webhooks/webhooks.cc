#include "machine/telemetry/webhooks/webhooks.h"

#include <iterator>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/telemetry/events/selection.h"
#include "machine/telemetry/webhooks/posts.h"
#include "proto/convert.h"
#include "re2/re2.h"
#include "resolver/quote.h"

namespace uc::webhooks {
namespace {

constexpr int kMaxWebhooks = 20;
constexpr size_t kMaxUrlBytes = 2048;
constexpr size_t kMinSecretBytes = 16;
constexpr size_t kMaxSecretBytes = 256;

absl::Status Validate(const v1::AddWebhookRequest& request) {
  static const RE2 name("[a-z0-9][a-z0-9_.-]{0,62}");
  static const RE2 url(
      R"((?i)https?://(?:[^/?#@]*@)?(?:[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(?:[/?].*)?)");
  static const RE2 printable("[!-~]*");
  if (!RE2::FullMatch(request.name(), name)) {
    return absl::InvalidArgumentError(
        "a webhook's name is a-z or 0-9, and then up to 62 of those, \"_\", \".\" and \"-\"");
  }
  if (!v1::WebhookStyle_IsValid(request.style()))
    return absl::InvalidArgumentError("this daemon does not know the webhook's style");
  std::string digits;
  int port = 80;
  if (request.url().size() > kMaxUrlBytes || !RE2::FullMatch(request.url(), printable) ||
      !RE2::FullMatch(request.url(), url, &digits) ||
      (!digits.empty() && !absl::SimpleAtoi(digits, &port)) || port == 0 || port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("a webhook's URL is http[s]://HOST[:PORT][/PATH], in up to ", kMaxUrlBytes,
                     " ASCII characters with no spaces"));
  }
  if (request.secret().size() < kMinSecretBytes || request.secret().size() > kMaxSecretBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a webhook's secret has ", kMinSecretBytes,
                                                   " to ", kMaxSecretBytes, " bytes"));
  }
  return absl::OkStatus();
}

v1::WebhookInfo Describe(const store::ClusterView& view, const std::string& name) {
  static const RE2 login("^([^/]*//)[^/?#@]*@");
  const v1::WebhookRecord& record = view.webhooks.Get(name);
  const v1::WebhookProgress& progress = view.webhook_progress.Get(name);
  v1::WebhookInfo info;
  info.set_name(name);
  info.set_url(record.request().url());
  RE2::Replace(info.mutable_url(), login, "\\1");
  // The path of a chat's URL is its secret.
  static const RE2 path("^([^/]*//[^/?]*)[/?].*");
  info.set_style(record.request().style());
  if (info.style() != v1::WEBHOOK_STYLE_JSON) RE2::Replace(info.mutable_url(), path, "\\1/...");
  *info.mutable_selector() = record.request().selector();
  for (std::string& machine : *info.mutable_selector()->mutable_machines())
    machine = view.MachineName(machine);
  *info.mutable_created_at() = record.created_at();
  info.set_machine(view.MachineName(view.locks.Get(kWebhookLock).machine_id()));
  info.set_delivered(progress.delivered());
  if (progress.has_delivered_at()) *info.mutable_delivered_at() = progress.delivered_at();
  info.set_pending_id(progress.pending().id());
  if (progress.has_pending()) *info.mutable_pending_since() = progress.pending().time();
  info.set_failures(progress.failures());
  info.set_error(progress.error());
  info.set_off(AreWebhooksOff(view));
  return info;
}

absl::Status NoSuchWebhook(const std::string& name) {
  const bool url = name.find('/') != std::string::npos;
  return absl::NotFoundError(absl::StrCat(
      "there is no webhook ", url ? "of that name" : QuoteInput(name), "; see: uc webhook ls"));
}

absl::Status Add(const store::ClusterView& view, const store::Codec& codec,
                 const v1::AddWebhookRequest& request, absl::Time now, store::Transaction& writes) {
  v1::WebhookRecord record;
  v1::AddWebhookRequest& kept = *record.mutable_request() = request;
  kept.clear_since();
  UC_ASSIGN_OR_RETURN(*kept.mutable_selector(), events::ResolveSelector(view, request.selector()));
  // People are told of problems alone, unless they ask for more.
  if (kept.style() != v1::WEBHOOK_STYLE_JSON && kept.selector().kinds().empty())
    kept.mutable_selector()->add_kinds(v1::Event::KIND_PROBLEM);
  *record.mutable_created_at() = ToProto(now);

  if (const v1::WebhookRecord* existing = view.webhooks.Find(request.name())) {
    // The existing webhook may come from this very request, if its reply was lost.
    if (existing->request().SerializeAsString() == kept.SerializeAsString())
      return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat("there is a webhook ", request.name(),
                                                 " already; remove it first with: uc webhook rm ",
                                                 request.name()));
  }
  if (std::ssize(view.webhooks.rows) >= kMaxWebhooks)
    return absl::ResourceExhaustedError(
        absl::StrCat("a cluster has at most ", kMaxWebhooks, " webhooks"));

  v1::EventStart since = request.since();
  if (since.start_case() == v1::EventStart::START_NOT_SET) *since.mutable_time() = ToProto(now);
  UC_ASSIGN_OR_RETURN(const events::Cursor start, events::ResolveStart(view, since, now));
  v1::WebhookProgress progress;
  progress.set_cursor(start.ToString(view.settings.Get("").id()));
  writes.puts = {codec.Put(store::keys::kWebhooks + request.name(), record),
                 codec.Put(store::keys::kWebhookProgress + request.name(), progress),
                 codec.Put(store::keys::kWebhookAddition, v1::WebhookRecord())};
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::WebhookInfo> AddWebhook(const store::Mirror& mirror,
                                           const v1::AddWebhookRequest& request, absl::Time now) {
  UC_RETURN_IF_ERROR(Validate(request));
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& writes) {
    return Add(view, mirror.codec(), request, now, writes);
  }));
  return mirror.Read(
      [&](const store::ClusterView& view) { return Describe(view, request.name()); });
}

v1::ListWebhooksResponse ListWebhooks(const store::ClusterView& view) {
  v1::ListWebhooksResponse list;
  for (const auto& [name, row] : view.webhooks.rows) *list.add_webhooks() = Describe(view, name);
  return list;
}

absl::StatusOr<v1::ListWebhooksResponse> RemoveWebhooks(const store::Mirror& mirror,
                                                        const v1::RemoveWebhooksRequest& request) {
  const std::set<std::string> names(request.names().begin(), request.names().end());
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& writes) {
    for (const std::string& name : names) {
      if (!view.webhooks.rows.contains(name)) return NoSuchWebhook(name);
      writes.deletes.push_back({store::keys::kWebhooks + name});
      writes.deletes.push_back({store::keys::kWebhookProgress + name});
    }
    return absl::OkStatus();
  }));
  return mirror.Read(ListWebhooks);
}

absl::StatusOr<v1::WebhookInfo> TestWebhook(const store::Mirror& mirror, const std::string& name,
                                            const Cancellation& cancellation) {
  v1::AddWebhookRequest webhook;
  v1::ClusterSettings cluster;
  const v1::WebhookInfo info = mirror.Read([&](const store::ClusterView& view) {
    webhook = view.webhooks.Get(name).request();
    cluster = view.settings.Get("");
    return Describe(view, name);
  });
  if (webhook.url().empty()) return NoSuchWebhook(name);
  v1::Event event;
  event.set_id("test-" + RandomId());
  *event.mutable_time() = ToProto(absl::Now());
  event.set_kind(v1::Event::KIND_PROBLEM);
  event.set_status(v1::Event::STATUS_BEGAN);
  v1::Problem& problem = *event.mutable_problem();
  problem.set_kind("test");
  problem.set_subject(name);
  problem.set_message("This is only a test of the webhook " + name);
  problem.set_advice("To see how the cluster really is");
  problem.set_command("uc status");
  *problem.mutable_began_at() = event.time();
  const absl::Status posted = Post(webhook, event, cluster, SendHttp, cancellation);
  if (posted.ok()) return info;
  return absl::FailedPreconditionError(
      absl::StrCat("the webhook ", name, " failed: ", posted.message()));
}

}  // namespace uc::webhooks
