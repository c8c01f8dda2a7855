// Plans for a rollout that is under way: its undo, and going on after a pause or a lost machine.
// Both start from how things stand, and use the containers that are there before any new one.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// What a later leg must know of its rollout.
struct Course {
  std::string project;
  uint64_t revision = 0;
  uint32_t first_step = 0;
  // The services that it changes; null for one that it removes.
  std::map<std::string, const v1::ServiceSpec*> specs;

  // For resuming. `jobs` are the services whose job or hook has yet to succeed; `outgoing`, the
  // replicas that earlier legs were to stop.
  bool skip_health = false;
  std::set<std::string> jobs;
  std::set<std::string> outgoing;

  // For undoing: the container to keep for its output, and the services whose old images may start
  // on data that the new ones have had.
  std::string failed_replica;
  std::set<std::string> released;

  // A relocation has no later leg but its undo, which takes away the replicas that it has made.
  v1::Relocation::Purpose relocation = v1::Relocation::PURPOSE_UNSPECIFIED;
  std::set<std::string> made;
};

absl::StatusOr<std::vector<v1::Step>> PlanResumption(const Course& course,
                                                     const ClusterState& observed);

struct Undo {
  // If any service is left as it is, they undo the others, and do not settle.
  std::vector<v1::Step> steps;
  // Those left for the sake of their data.
  std::set<std::string> held;
  // For each that is left, held or not, why.
  std::map<std::string, std::string> obstacles;
};

Undo PlanUndo(const Course& course, const ClusterState& observed);

}  // namespace uc
