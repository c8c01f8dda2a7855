// `uc webhook rm` removes webhooks by name or by URL.
#include "client/events.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunWebhookRm(Session& session, const Words& words) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, Webhooks(*client).List(session.cancellation()));
  Words names;
  for (const std::string& word : words) {
    const size_t before = names.size();
    for (const v1::WebhookInfo& hook : list.webhooks()) {
      if (hook.name() == word || hook.url() == word) names.push_back(hook.name());
    }
    if (names.size() > before) continue;
    return absl::NotFoundError(absl::StrCat(
        "there is no webhook ", absl::StrContains(word, '/') ? "with that URL" : QuoteInput(word),
        "; see: uc webhook ls"));
  }
  const std::string joined = absl::StrJoin(names, ", ");
  UC_RETURN_IF_ERROR(session.Confirm(absl::StrCat("Remove ", joined, "?")));
  UC_RETURN_IF_ERROR(Webhooks(*client).Remove(names, session.cancellation()));
  session.out() << "Removed " << joined << ".\n";
  return kDone;
}

}  // namespace

void DeclareWebhookRm(Syntax parent) {
  auto [command, words] = parent.Command("rm", "Remove webhooks", RunWebhookRm);
  command.Examples({"uc webhook rm alerts"});
  command.Many("NAME", "", words, "Their names or URLs").Required().Completes(NameKind::kWebhook);
  command.Yes();
}

}  // namespace uc::cli
