// `uc webhook ls` lists the webhooks, and the state of their deliveries.
#include "client/events.h"
#include "tools/uc/commands/webhook/webhook_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

std::string DescribeSelector(const v1::EventSelector& selector) {
  Words parts;
  const auto add = [&](const char* flag, const auto& values) {
    if (!values.empty()) parts.push_back(absl::StrCat(flag, "=", absl::StrJoin(values, ",")));
  };
  add("kind", KindWords(selector));
  add("project", selector.projects());
  add("service", selector.services());
  add("machine", selector.machines());
  return parts.empty() ? "all" : absl::StrJoin(parts, " ");
}

std::string DescribeDelivery(const v1::WebhookInfo& hook) {
  if (hook.off()) return "off; run: uc cluster set --webhooks on";
  if (hook.machine().empty()) return "waiting for a machine";
  if (hook.pending_id().empty()) return "up to date";
  const std::string behind =
      FormatElapsed(absl::Now() - FromProto(hook.pending_since())) + " behind";
  if (hook.failures() == 0) return behind;
  return absl::StrCat(behind, "; ", Count(hook.failures(), "failure"), ": ", hook.error());
}

absl::StatusOr<ExitCode> RunWebhookLs(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Webhooks(*client).List(session.cancellation()));
  Json json = Json::array();
  Table rows = {{"NAME", "URL", "EVENTS", "DELIVERED", "BY", "STATE"}};
  for (const v1::WebhookInfo& hook : list.webhooks()) {
    json.push_back(WebhookJson(hook));
    rows.push_back({hook.name(), hook.url(),
                    hook.style() == v1::WEBHOOK_STYLE_HEARTBEAT ? "heartbeat"
                                                                : DescribeSelector(hook.selector()),
                    absl::StrCat(hook.delivered()), hook.machine(), DescribeDelivery(hook)});
  }
  session.PrintTable(json, rows);
  return kDone;
}

}  // namespace

void DeclareWebhookLs(Syntax parent) {
  parent.Command("ls", "List the webhooks, and how delivery stands", RunWebhookLs)
      .Examples({"uc webhook ls"})
      .Format();
}

}  // namespace uc::cli
