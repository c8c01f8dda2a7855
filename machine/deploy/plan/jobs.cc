#include "machine/deploy/plan/jobs.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/placement.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

// Finds the job or hook that this rollout has already begun, and takes it out of the service's
// removals.
std::optional<Move> Reclaim(ServiceMoves& service, const Aim& aim) {
  for (std::vector<Move>* moves : {&service.moves, &service.leftovers}) {
    const auto own = std::ranges::find_if(*moves, [&](const Move& move) {
      return move.old != nullptr && move.old->replica.revision() == aim.revision &&
             move.old->replica.role() != Replica::ROLE_SERVER;
    });
    if (own == moves->end()) continue;
    Move found = *own;
    moves->erase(own);
    return found;
  }
  return std::nullopt;
}

}  // namespace

absl::Status PlaceJob(ServiceMoves& service, const std::string& reason, Fleet& fleet) {
  const v1::ServiceSpec& spec = *service.aim->spec;
  Move job = {.action = Change::ACTION_RUN, .slot = 1, .reason = reason};
  if (const std::optional<Move> begun = Reclaim(service, fleet.aim())) {
    if (!begun->machine->absence.empty()) {
      return absl::FailedPreconditionError(absl::StrCat("the job of ", spec.name(),
                                                        " was begun on ", begun->machine->name,
                                                        ", which is unavailable"));
    }
    job.slot = begun->slot;
    job.machine = begun->machine;
    job.spare = begun->old;
  } else if (spec.mode() == v1::ServiceSpec::MODE_JOB) {
    UC_ASSIGN_OR_RETURN(job.machine, ChooseMachine(*service.aim, fleet));
    fleet.NoteStarted(spec, *job.machine);
  } else {
    // A hook runs on the machine of one of the service's replicas, because that machine has the
    // volumes.
    for (const std::vector<Move>* moves : {&service.moves, &service.kept}) {
      for (const Move& move : *moves) {
        if (job.machine != nullptr || move.action == Change::ACTION_REMOVE) continue;
        if (!move.machine->absence.empty()) continue;
        job.slot = move.slot;
        job.machine = move.machine;
      }
    }
  }
  if (job.machine != nullptr) service.job = job;
  return absl::OkStatus();
}

}  // namespace uc
