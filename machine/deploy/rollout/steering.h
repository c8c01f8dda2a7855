// What users may know of a rollout, and ask of it.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

absl::StatusOr<const v1::RolloutRecord*> FindRollout(const ClusterView& view,
                                                     const v1::RolloutName& name);

v1::RolloutInfo DescribeRollout(const ClusterView& view, const v1::RolloutRecord& record);

// As the calls of the same names in cluster.proto.
v1::ListRolloutsResponse ListRollouts(const ClusterView& view, const std::string& project);
absl::StatusOr<v1::GetRolloutResponse> GetRollout(const ClusterView& view,
                                                  const v1::RolloutName& name);

enum class Steer { kCancel, kResume };

// What a request to cancel or resume needs as things stand.
enum class SteerNeed {
  kNothing,
  // The rollout is running, and its leader is to be told by CancelWrite.
  kTellLeader,
  // It is paused, and is to be reopened, under the project's lock, by ReopenWrite.
  kReopen,
};

absl::StatusOr<SteerNeed> JudgeSteering(const ClusterView& view, const v1::RolloutRecord& record,
                                        Steer steer);

// It holds only while the record is as in `view`, so that a late copy neither cancels a resumption
// nor takes the place of a later rollout's cancellation.
Transaction CancelWrite(const ClusterView& view, const Codec& codec,
                        const v1::RolloutRecord& record);

// Fails, with the reason, if an update could not go on.
absl::StatusOr<Transaction> ReopenWrite(const ClusterView& view, const Census& census,
                                        const Codec& codec, const v1::RolloutRecord& record,
                                        Steer steer, const v1::SteerRolloutRequest& request,
                                        absl::Time now);

}  // namespace uc
