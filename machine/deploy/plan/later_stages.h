// Plans the later stages of a rollout: its undo, and its resumption after a pause or a lost
// machine. Both start from the observed state, and reuse existing containers before they create new
// ones.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// What the planner must know about a rollout to plan a later stage of it. rollout::ContextOf builds
// the context from the journal. The specs must outlive it.
struct RolloutContext {
  std::string project;
  uint64_t revision = 0;
  // The index that the new stage's first step gets.
  uint32_t first_step = 0;
  // The rollout's spec for each service that it changes. Null for a service that it removes.
  std::map<std::string, const v1::ServiceSpec*> specs;

  // A resumption uses the next four fields.
  bool skip_health = false;
  // The jobs and hooks that have yet to succeed, each by its JobId, and RolloutRecord.jobs_done.
  std::set<std::string> pending_jobs;
  std::set<std::string> jobs_done;
  // The names of the replicas that earlier stages were to stop.
  std::set<std::string> outgoing;

  // In an undo, the replica whose container is kept for its output.
  std::string failed_replica;
  // In an undo, the services whose old images the user allows to start on data that the new images
  // have used.
  std::set<std::string> released;

  // Set if the rollout is a relocation, whose only possible later stage is its undo.
  v1::Relocation::Purpose relocation = v1::Relocation::PURPOSE_UNSPECIFIED;
  // The replicas that the relocation has created, which its undo takes away.
  std::set<std::string> created_replicas;
};

// Returns the steps that finish the rollout from the observed state. Fails as MakePlan does.
absl::StatusOr<std::vector<v1::Step>> PlanResumption(const RolloutContext& context,
                                                     const ClusterState& observed);

// Returns the first line of a planning error, which says what is wrong. Further lines are advice.
std::string WithoutAdvice(const absl::Status& error);

// The plan of an undo, which may be able to undo only some of the services.
struct UndoPlan {
  // If any service cannot be undone, the steps undo the others and have no settle step.
  std::vector<v1::Step> steps;
  // The services that are not undone because their old image would start on newer data.
  std::set<std::string> held;
  // Every service that is not undone, held or not, with the reason.
  std::map<std::string, std::string> blocked_reasons;
};

// Plans the way back to the committed specs. It never fails: a service that cannot be undone is
// listed in the result.
UndoPlan PlanUndo(const RolloutContext& context, const ClusterState& observed);

}  // namespace uc::plan
