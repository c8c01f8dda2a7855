#include "machine/deploy/plan/job_placement.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/service_placer.h"

namespace uc::plan {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

// Finds the job or hook that this rollout has already begun, and takes it out of the service's
// removals.
std::optional<ReplicaOp> TakeBegunJob(ServicePlan& service, const DesiredState& desired) {
  for (std::vector<ReplicaOp>* ops : {&service.ops, &service.leftovers}) {
    const auto own = std::ranges::find_if(*ops, [&](const ReplicaOp& op) {
      return op.old != nullptr && op.old->replica.revision() == desired.revision &&
             op.old->replica.role() != Replica::ROLE_SERVER;
    });
    if (own == ops->end()) continue;
    ReplicaOp found = *own;
    ops->erase(own);
    return found;
  }
  return std::nullopt;
}

}  // namespace

absl::Status PlaceJob(ServicePlan& service, const std::string& reason, Scheduler& scheduler) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  ReplicaOp job = {.action = Change::ACTION_RUN, .slot = 1, .reason = reason};
  if (const std::optional<ReplicaOp> begun = TakeBegunJob(service, scheduler.desired())) {
    if (!begun->machine->available()) {
      return absl::FailedPreconditionError(absl::StrCat("the job of ", spec.name(),
                                                        " was begun on ", begun->machine->name,
                                                        ", which is unavailable"));
    }
    job.slot = begun->slot;
    job.machine = begun->machine;
    job.reused = begun->old;
  } else if (spec.mode() == v1::ServiceSpec::MODE_JOB) {
    UC_ASSIGN_OR_RETURN(job.machine, ChooseMachine(*service.desired, scheduler));
    scheduler.RecordStarted(spec, *job.machine);
  } else {
    // A hook runs on the machine of one of the service's replicas, because that machine has the
    // volumes.
    for (const std::vector<ReplicaOp>* ops : {&service.ops, &service.kept}) {
      for (const ReplicaOp& op : *ops) {
        if (job.machine != nullptr || op.action == Change::ACTION_REMOVE) continue;
        if (!op.machine->available()) continue;
        job.slot = op.slot;
        job.machine = op.machine;
      }
    }
  }
  if (job.machine != nullptr) service.job = job;
  return absl::OkStatus();
}

}  // namespace uc::plan
