#include "machine/operations/maintenance/repairer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/deploy/rollout/unattended_deploy.h"

namespace uc::maintenance {
namespace {

// The least time between passes, because changes come in bursts and each pass goes through every
// replica.
constexpr absl::Duration kMinPassInterval = absl::Milliseconds(250);
// How long a repair waits for a project whose lock was taken just before it.
constexpr absl::Duration kRepairStartTimeout = absl::Seconds(5);

}  // namespace

Repairer::Repairer(store::Mirror& mirror, rollout::Deployer& deployer, std::string machine_id)
    : mirror_(mirror),
      deployer_(deployer),
      policy_(std::move(machine_id)),
      worker_([this](const Cancellation& stopping) { return RunPass(stopping); }),
      subscription_(mirror,
                    {store::keys::kSettings, store::keys::kMachines, store::keys::kLive,
                     store::keys::kEtcdMembers, store::keys::kLocks, store::keys::kStatuses},
                    [this] { worker_.Wake(); }) {}

absl::Duration Repairer::RunPass(const Cancellation& stopping) {
  const RepairPolicy::Decision decision = mirror_.Read(
      [&](const store::ClusterView& view) { return policy_.Evaluate(view, absl::Now()); });
  if (!decision.blocked_reason.empty())
    LogIfError("repair", absl::FailedPreconditionError(decision.blocked_reason));
  if (decision.repair) {
    const std::string subject = absl::StrCat(absl::StrJoin(decision.repair->restore(), ", "),
                                             " of ", decision.repair->project());
    const absl::Time deadline = absl::Now() + kRepairStartTimeout;
    bool started = false;
    const absl::Status status = rollout::DeployUnattended(
        deployer_, *decision.repair,
        {.send = [&](const v1::DeployEvent& event) { started = started || event.has_started(); },
         .gone = [&] { return started || stopping.cancelled() || absl::Now() > deadline; }});
    if (started) LogInfo("repairing ", subject);
    if (!started) LogIfError("repairing " + subject, status);
  }
  stopping.Sleep(kMinPassInterval);
  return decision.next_check - absl::Now();
}

}  // namespace uc::maintenance
