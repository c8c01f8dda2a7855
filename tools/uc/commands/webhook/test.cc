// `uc webhook test` has the cluster post a made-up problem.
#include "client/events.h"
#include "tools/uc/commands/webhook/webhook_json.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunWebhookTest(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::WebhookInfo hook,
                      Webhooks(*client).Test(name, session.cancellation()));
  if (hook.off()) session.Warn("the cluster's webhooks are off; run: uc cluster set --webhooks on");
  session.Print(WebhookJson(hook),
                absl::StrCat("The webhook ", hook.name(), " has accepted a test.\n"));
  return kDone;
}

}  // namespace

void DeclareWebhookTest(Syntax parent) {
  auto [command, name] =
      parent.Command("test", "Post a made-up problem to a webhook", RunWebhookTest);
  command.Examples({"uc webhook test ops"});
  command.Name("NAME", "", name, "From `uc webhook ls`").Required();
  command.Yes();
  command.Format();
}

}  // namespace uc::cli
