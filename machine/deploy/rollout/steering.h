// Users' requests about rollouts: describing them, and steering them, which means cancelling or
// resuming.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/cluster.pb.h"

namespace uc::rollout {

// Returns the rollout's record, which points into `view`. The revision zero means the project's
// latest rollout.
absl::StatusOr<const v1::RolloutRecord*> FindRollout(const store::ClusterView& view,
                                                     const v1::RolloutName& name);

v1::RolloutInfo DescribeRollout(const store::ClusterView& view, const v1::RolloutRecord& record);

// ListRollouts and GetRollout implement the calls of the same names in cluster.proto.
v1::ListRolloutsResponse ListRollouts(const store::ClusterView& view, const std::string& project);
absl::StatusOr<v1::GetRolloutResponse> GetRollout(const store::ClusterView& view,
                                                  const v1::RolloutName& name);

enum class SteerAction { kCancel, kResume };

// How a request to cancel or resume is carried out, given the rollout's present state.
enum class SteerMethod {
  kNothing,
  // The rollout is running. CancelWrite asks its leader to undo it.
  kRequestCancel,
  // The rollout is paused. ReopenWrite reopens it, under the project's lock.
  kReopen,
};

// FailedPrecondition says why the rollout cannot be cancelled or resumed.
absl::StatusOr<SteerMethod> ChooseSteerMethod(const store::ClusterView& view,
                                              const v1::RolloutRecord& record, SteerAction action);

// Returns the write that asks the leader to cancel. Its guard holds only while the record is as in
// `view`, so that a late copy neither cancels a resumption nor overwrites a later rollout's
// cancellation.
store::Transaction CancelWrite(const store::ClusterView& view, const store::Codec& codec,
                               const v1::RolloutRecord& record);

// Returns the write that reopens a paused rollout, so that a leader plans its next stage. Fails,
// with the reason, if the update is to be resumed and the planner finds no way to do that.
absl::StatusOr<store::Transaction> ReopenWrite(const store::ClusterView& view,
                                               const ClusterSnapshot& snapshot,
                                               const store::Codec& codec,
                                               const v1::RolloutRecord& record, SteerAction action,
                                               const v1::SteerRolloutRequest& request,
                                               absl::Time now);

}  // namespace uc::rollout
