#include "machine/deploy/plan/job_placement.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/pairing.h"
#include "machine/deploy/plan/service_placer.h"

namespace uc::plan {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

}  // namespace

absl::StatusOr<std::optional<ReplicaOp>> TakeBegunJob(ServicePlan& service, uint32_t pre_start_step,
                                                      const DesiredState& desired) {
  for (std::vector<ReplicaOp>* ops : {&service.ops, &service.leftovers}) {
    const auto own = std::ranges::find_if(*ops, [&](const ReplicaOp& op) {
      return op.old != nullptr && op.old->replica.revision() == desired.revision &&
             op.old->replica.role() != Replica::ROLE_SERVER &&
             op.old->replica.pre_start_step() == pre_start_step;
    });
    if (own == ops->end()) continue;
    if (!own->machine->available()) {
      return absl::FailedPreconditionError(absl::StrCat("the job of ", service.desired->name,
                                                        " was begun on ", own->machine->name,
                                                        ", which is unavailable"));
    }
    const std::optional<ReplicaOp> found = *own;
    ops->erase(own);
    return found;
  }
  return std::optional<ReplicaOp>();
}

absl::Status PlaceJob(ServicePlan& service, const std::string& reason, Scheduler& scheduler) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  ReplicaOp job = {.action = Change::ACTION_RUN, .slot = 1, .reason = reason};
  UC_ASSIGN_OR_RETURN(const std::optional<ReplicaOp> begun,
                      TakeBegunJob(service, /*pre_start_step=*/0, scheduler.desired()));
  if (begun) {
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
  if (job.machine == nullptr) return absl::OkStatus();
  const Pairing pairing(spec, scheduler);
  if (const Pair* pair = pairing.Find(job.slot); pair != nullptr && pair->machine == job.machine)
    job.joins = pair->joins;
  service.job = job;
  scheduler.RecordPlan(service);
  return absl::OkStatus();
}

bool IsJoinedJob(const DesiredService& service, const Scheduler& scheduler) {
  if (service.spec == nullptr || service.spec->mode() != v1::ServiceSpec::MODE_JOB) return false;
  return !scheduler.ties().Partners(service.name).empty();
}

}  // namespace uc::plan
