// Decides which steps of a service's `pre_start` run before a new container.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Returns the name of the replica's job or hook. All runs of one step of `pre_start` have the same.
std::string JobId(const v1::Replica& replica);

// Notes in `jobs_done` that no later stage is to run the replica's job or hook. A step with
// `per_replica` is noted only for the replica's slot and machine.
void RecordJobDone(const v1::Replica& replica,
                   google::protobuf::RepeatedPtrField<std::string>& jobs_done);

// Returns what a message calls a hook, such as "the x-pre_deploy of web".
std::string DescribeHook(const v1::Replica& replica);

// In a rollout's first stage, fills in `service.shared_steps` if the service gets a new version or
// its first replicas.
void PlanSharedSteps(ServicePlan& service, bool new_version, const ClusterState& observed);

// In a resumption, fills in `service.shared_steps` with those among `pending_jobs`. A step that has
// begun is not run again, but asked how it ended, so its machine must be available.
absl::Status ResumeSharedSteps(ServicePlan& service, const std::set<std::string>& pending_jobs,
                               const DesiredState& desired);

// Returns the numbers of the steps that must have run before `op` starts its container, in order.
std::vector<uint32_t> StepsBefore(const ServicePlan& service, const ReplicaOp& op,
                                  const DesiredState& desired);

}  // namespace uc::plan
