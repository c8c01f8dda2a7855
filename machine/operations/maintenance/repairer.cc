#include "machine/operations/maintenance/repairer.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/deploy/rollout/unattended.h"

namespace uc {
namespace {

// The least time between passes, because changes come in bursts and each pass goes through every
// replica.
constexpr absl::Duration kRest = absl::Milliseconds(250);
// How long a repair waits for a project whose lock was taken just before it.
constexpr absl::Duration kPatience = absl::Seconds(5);

}  // namespace

Repairer::Repairer(Mirror& mirror, Deployer& deployer, std::string machine_id)
    : mirror_(mirror),
      deployer_(deployer),
      vigil_(std::move(machine_id)),
      worker_([this](const Cancellation& stopping) { return Tend(stopping); }),
      subscription_(mirror,
                    {keys::kSettings, keys::kMachines, keys::kLive, keys::kLocks, keys::kStatuses},
                    [this] { worker_.Wake(); }) {}

absl::Duration Repairer::Tend(const Cancellation& stopping) {
  const Vigil::Verdict verdict =
      mirror_.Read([&](const ClusterView& view) { return vigil_.Look(view, absl::Now()); });
  if (!verdict.hindrance.empty())
    LogIfError("repair", absl::FailedPreconditionError(verdict.hindrance));
  if (verdict.repair) {
    const std::string subject = verdict.repair->restore(0) + "." + verdict.repair->project();
    const absl::Time deadline = absl::Now() + kPatience;
    bool started = false;
    const absl::Status status = DeployUnattended(
        deployer_, *verdict.repair,
        {.send = [&](const v1::DeployEvent& event) { started = started || event.has_started(); },
         .gone = [&] { return started || stopping.cancelled() || absl::Now() > deadline; }});
    if (started) LogInfo("repairing ", subject);
    if (!started) LogIfError("repairing " + subject, status);
  }
  stopping.Sleep(kRest);
  return verdict.look_again - absl::Now();
}

}  // namespace uc
