// The part of ReplicaHost that stops and starts a replica for a user, outside any rollout.
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/replicas/replica_host.h"
#include "proto/convert.h"

namespace uc::replicas {
namespace {

// A suspended replica stops by itself this long after its drain period. That is longer than the
// other machines take to notice the suspension.
constexpr absl::Duration kUnattendedStopDelay = absl::Seconds(30);
constexpr absl::Duration kEngineWaitTimeout = absl::Seconds(5);

v1::LocalReplica::Suspension SuspensionFor(const v1::MachineCommand::Control& control,
                                           absl::Duration drain_time) {
  v1::LocalReplica::Suspension suspension;
  *suspension.mutable_stop_at() = ToProto(absl::Now() + drain_time + kUnattendedStopDelay);
  suspension.set_signal(control.signal());
  if (control.has_grace_period()) *suspension.mutable_grace_period() = control.grace_period();
  suspension.set_restart(control.action() ==
                         v1::MachineCommand::Control::ACTION_SUSPEND_TO_RESTART);
  return suspension;
}

}  // namespace

Controller::Result ReplicaHost::Control(const v1::MachineCommand::Control& control,
                                        const Cancellation& cancellation,
                                        absl::Duration drain_time) {
  using Control = v1::MachineCommand::Control;
  if (control.replicas_size() != 1) return absl::InvalidArgumentError("it takes one replica");
  UC_RETURN_IF_ERROR(AwaitEngine(kEngineWaitTimeout));
  const std::shared_ptr<Controller> controller = Find(control.replicas(0));
  if (controller == nullptr)
    return absl::FailedPreconditionError("it has no container; to replace it: uc deploy");
  const bool start = control.action() == Control::ACTION_START;
  const bool stop = control.action() == Control::ACTION_STOP;
  UC_RETURN_IF_ERROR(start  ? controller->Resume()
                     : stop ? controller->StopNow()
                            : controller->Suspend(SuspensionFor(control, drain_time)));
  Wake(controller);
  if (start || stop) UC_RETURN_IF_ERROR(controller->AwaitSuspension(cancellation));
  if (!start) return v1::CommandResult();
  v1::MachineCommand check;
  check.set_generation(controller->generation());
  UC_ASSIGN_OR_RETURN(v1::CommandResult result, controller->Check(check, cancellation));
  if (controller->record().end() == v1::LocalReplica::END_COMPLETED)
    result.set_detail(peers::kCompletedDetail);
  return result;
}

}  // namespace uc::replicas
