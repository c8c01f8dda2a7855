#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/session.h"
#include "machine/deploy/rollout/follow.h"
#include "machine/deploy/rollout/steering.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Plans deployments and admits them as rollouts, one a project at a time. It leads those that it
// admits, and any whose leader has gone. Thread-safe.
class Deployer {
 public:
  Deployer(Mirror& mirror, Session& session, Peers& peers);

  // As the calls of the same names in cluster.proto. The mirror should be in sync.
  absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment) const;
  absl::Status Deploy(const v1::DeployRequest& request, const Listener& listener);
  absl::Status AttachRollout(const v1::RolloutName& name, const Listener& listener) const;
  // CancelRollout and ResumeRollout.
  absl::StatusOr<v1::RolloutInfo> SteerRollout(Steer steer, v1::SteerRolloutRequest request);

 private:
  // Fills in the services to restore, and validates.
  absl::StatusOr<v1::Deployment> Complete(const v1::Deployment& deployment) const;
  absl::StatusOr<v1::Plan> PlanComplete(const v1::Deployment& deployment) const;
  // Returns the revision of the rollout that the request started, now or at an earlier try; none if
  // there is nothing to do.
  absl::StatusOr<std::optional<uint64_t>> Begin(const v1::DeployRequest& request,
                                                const Listener& listener);
  absl::StatusOr<std::optional<uint64_t>> Admit(const v1::DeployRequest& request,
                                                const Session::Lock& lock);
  // These return false if the rollout has moved on meanwhile, and the caller is to look again.
  absl::StatusOr<bool> TellLeader(const v1::RolloutName& name);
  absl::StatusOr<bool> Reopen(Steer steer, const v1::SteerRolloutRequest& request);
  void Lead(const std::string& project, std::shared_ptr<Session::Lock> lock);
  absl::Status AdoptOrphans();

  Mirror& mirror_;
  Session& session_;
  Peers& peers_;
  TaskGroup leaders_;
  Worker adopter_;
  Mirror::Subscription subscription_;
};

}  // namespace uc
