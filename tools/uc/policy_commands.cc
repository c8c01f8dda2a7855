// cluster set and show.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/upkeep.h"
#include "proto/convert.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"

namespace uc::cli {
namespace {

struct SetPolicyCommand {
  std::optional<uint32_t> revisions;
  std::optional<absl::Duration> grace;
  std::string repair;
  std::string auto_prune;
  std::string webhooks;
  std::string drill;
};

struct ShowPolicyCommand {};

absl::StatusOr<ExitCode> ChangePolicy(Session& session, const v1::Policy& changes) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Policy policy,
                      Upkeep(*client).SetPolicy(changes, session.cancellation()));
  const absl::Duration grace = FromProto(policy.repair_grace());
  const bool webhooks = !policy.has_webhooks() || policy.webhooks();
  session.console().out << (session.flags().json
                                ? JsonText({{"keep_revisions", policy.revisions_kept()},
                                            {"repair", policy.repair()},
                                            {"repair_grace_seconds", absl::ToDoubleSeconds(grace)},
                                            {"auto_prune", policy.auto_prune()},
                                            {"webhooks", webhooks},
                                            {"drill", policy.drill()}})
                                : FormatTable(
                                      {{"SETTING", "VALUE"},
                                       {"keep-revisions", absl::StrCat(policy.revisions_kept())},
                                       {"repair", policy.repair() ? "on" : "off"},
                                       {"repair-grace", absl::FormatDuration(grace)},
                                       {"auto-prune", policy.auto_prune() ? "on" : "off"},
                                       {"webhooks", webhooks ? "on" : "off"},
                                       {"drill", policy.drill() ? "on" : "off"}},
                                      session.OutStyle()));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const SetPolicyCommand& command) {
  v1::Policy changes;
  if (command.revisions) changes.set_revisions_kept(*command.revisions);
  if (command.grace) *changes.mutable_repair_grace() = ToProto(*command.grace);
  if (!command.repair.empty()) changes.set_repair(command.repair == "on");
  if (!command.auto_prune.empty()) changes.set_auto_prune(command.auto_prune == "on");
  if (!command.webhooks.empty()) changes.set_webhooks(command.webhooks == "on");
  if (!command.drill.empty()) changes.set_drill(command.drill == "on");
  if (changes.ByteSizeLong() == 0)
    return absl::InvalidArgumentError(
        "say what to change: --keep-revisions, --repair, --repair-grace, --auto-prune, --webhooks "
        "or --drill");
  return ChangePolicy(session, changes);
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowPolicyCommand& /*command*/) {
  return ChangePolicy(session, {});
}

}  // namespace

void DeclarePolicyCommands(Syntax cluster) {
  auto [set_app, set] =
      cluster.Command<SetPolicyCommand>("set", "Change how the cluster looks after itself");
  set_app.Examples({"uc cluster set --repair-grace 5m --keep-revisions 20"});
  set_app.Number("--keep-revisions", set.revisions,
                 "How many revisions of a project are kept (default 10)");
  set_app.Choice("--repair", {"on", "off"}, set.repair,
                 "Whether lost replicas are replaced (default on)");
  set_app.Duration("--repair-grace", set.grace,
                   "How long a machine may be away first (default 1m)");
  set_app.Choice("--auto-prune", {"on", "off"}, set.auto_prune,
                 "Whether the images of dropped revisions are removed (default on)");
  set_app.Choice("--webhooks", {"on", "off"}, set.webhooks,
                 "Whether events are posted to the webhooks (default on; off after a restore)");
  set_app.Choice("--drill", {"on", "off"}, set.drill,
                 "Whether the cluster is a rehearsal, which starts no service unasked");
  set_app.Yes();
  set_app.Format();
  cluster.Command<ShowPolicyCommand>("show", "Print those settings")
      .first.Examples({"uc cluster show"})
      .Format();
}

}  // namespace uc::cli
