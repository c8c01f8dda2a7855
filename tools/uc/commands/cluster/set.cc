// `uc cluster set` changes the cluster's policy for repair, pruning, history and webhooks.
#include "tools/uc/commands/cluster/policy.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ClusterSetFlags {
  std::optional<uint32_t> revisions;
  std::optional<absl::Duration> grace;
  std::string repair;
  std::string auto_prune;
  std::string webhooks;
  std::string drill;
};

absl::StatusOr<ExitCode> RunClusterSet(Session& session, const ClusterSetFlags& flags) {
  v1::Policy changes;
  if (flags.revisions) changes.set_revisions_kept(*flags.revisions);
  if (flags.grace) *changes.mutable_repair_grace() = ToProto(*flags.grace);
  if (!flags.repair.empty()) changes.set_repair(flags.repair == "on");
  if (!flags.auto_prune.empty()) changes.set_auto_prune(flags.auto_prune == "on");
  if (!flags.webhooks.empty()) changes.set_webhooks(flags.webhooks == "on");
  if (!flags.drill.empty()) changes.set_drill(flags.drill == "on");
  if (changes.ByteSizeLong() == 0)
    return absl::InvalidArgumentError(
        "say what to change: --keep-revisions, --repair, --repair-grace, --auto-prune, --webhooks "
        "or --drill");
  return ChangePolicy(session, changes);
}

}  // namespace

void DeclareClusterSet(Syntax parent) {
  auto [command, flags] =
      parent.Command("set", "Change how the cluster looks after itself", RunClusterSet);
  command.Examples({"uc cluster set --repair-grace 5m --keep-revisions 20"});
  command.Number("--keep-revisions", flags.revisions,
                 "How many revisions of a project are kept (default 10)");
  command.Choice("--repair", {"on", "off"}, flags.repair,
                 "Whether lost replicas are replaced (default on)");
  command.Duration("--repair-grace", flags.grace,
                   "How long a machine may be away first (default 1m)");
  command.Choice("--auto-prune", {"on", "off"}, flags.auto_prune,
                 "Whether the images of dropped revisions are removed (default on)");
  command.Choice("--webhooks", {"on", "off"}, flags.webhooks,
                 "Whether events are posted to the webhooks (default on; off after a restore)");
  command.Choice("--drill", {"on", "off"}, flags.drill,
                 "Whether the cluster is a rehearsal, which starts no service unasked");
  command.Yes();
  command.Format();
}

}  // namespace uc::cli
