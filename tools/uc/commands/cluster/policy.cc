#include "tools/uc/commands/cluster/policy.h"

#include "client/upkeep.h"

namespace uc::cli {

absl::StatusOr<ExitCode> ChangePolicy(Session& session, const v1::Policy& changes) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Policy policy,
                      Upkeep(*client).SetPolicy(changes, session.cancellation()));
  const absl::Duration grace = FromProto(policy.repair_grace());
  const bool webhooks = !policy.has_webhooks() || policy.webhooks();
  session.PrintTable({{"keep_revisions", policy.revisions_kept()},
                      {"repair", policy.repair()},
                      {"repair_grace_seconds", absl::ToDoubleSeconds(grace)},
                      {"auto_prune", policy.auto_prune()},
                      {"webhooks", webhooks},
                      {"drill", policy.drill()}},
                     {{"SETTING", "VALUE"},
                      {"keep-revisions", absl::StrCat(policy.revisions_kept())},
                      {"repair", policy.repair() ? "on" : "off"},
                      {"repair-grace", absl::FormatDuration(grace)},
                      {"auto-prune", policy.auto_prune() ? "on" : "off"},
                      {"webhooks", webhooks ? "on" : "off"},
                      {"drill", policy.drill() ? "on" : "off"}});
  return kDone;
}

}  // namespace uc::cli
