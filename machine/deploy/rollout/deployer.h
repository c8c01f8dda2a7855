#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/session.h"
#include "machine/deploy/rollout/follower.h"
#include "machine/deploy/rollout/steering.h"
#include "uc/v1/cluster.pb.h"

namespace uc::rollout {

// Plans deployments and admits them as rollouts, one at a time for each project. It leads the
// rollouts that it admits, and on a voter takes over any rollout whose leader has gone.
// Thread-safe. The arguments of the constructor must outlive it.
class Deployer {
 public:
  Deployer(store::Mirror& mirror, store::Session& session, peers::Peers& peers);

  // MakePlan, Deploy and AttachRollout implement the calls of the same names in cluster.proto. The
  // mirror should be in sync.
  absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment,
                                    bool show_values = false) const;
  absl::Status Deploy(const v1::DeployRequest& request, const Listener& listener);
  absl::Status AttachRollout(const v1::RolloutName& name, const Listener& listener) const;
  // Implements CancelRollout and ResumeRollout.
  absl::StatusOr<v1::RolloutInfo> SteerRollout(SteerAction action, v1::SteerRolloutRequest request);

 private:
  // Adds to a client's deployment what the cluster keeps for it, such as secrets and the specs to
  // restore, and validates the result.
  absl::StatusOr<v1::Deployment> CompleteDeployment(const v1::Deployment& deployment) const;
  // Plans a deployment that CompleteDeployment has returned, and sets the plan's hash unless a
  // rollout is open.
  absl::StatusOr<v1::Plan> PlanCompleted(const v1::Deployment& deployment,
                                         bool show_values = false) const;
  // Waits for the project's lock, and starts the request's rollout. Returns its revision, also if
  // an earlier try of the same request started it. Returns nullopt if there is nothing to do.
  absl::StatusOr<std::optional<uint64_t>> StartOrFindRollout(const v1::DeployRequest& request,
                                                             const Listener& listener);
  // Plans again under the lock, and writes the rollout to the store. Aborted if the plan is no
  // longer the one that the client saw.
  absl::StatusOr<std::optional<uint64_t>> Admit(const v1::DeployRequest& request,
                                                const store::Session::Lock& lock);
  // RequestCancel and Reopen return false if the rollout has changed meanwhile. The caller then
  // chooses a SteerMethod again.
  absl::StatusOr<bool> RequestCancel(const v1::RolloutName& name);
  absl::StatusOr<bool> Reopen(SteerAction action, const v1::SteerRolloutRequest& request);
  // Leads the project's open rollout on a new thread, which holds `lock` until it ends.
  void StartLeading(const std::string& project, std::shared_ptr<store::Session::Lock> lock);
  absl::Status TakeOverLeaderless();

  store::Mirror& mirror_;
  store::Session& session_;
  peers::Peers& peers_;
  ProgressBoard progress_board_;
  TaskGroup leaders_;
  Worker takeover_worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::rollout
