#include "machine/deploy/rollout/unattended_deploy.h"

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc::rollout {
namespace {

constexpr int kMaxPlans = 10;

// Returns Aborted if the cluster changes between the plan and the deploy.
absl::Status PlanAndDeploy(Deployer& deployer, const v1::Deployment& deployment,
                           const Listener& listener) {
  UC_ASSIGN_OR_RETURN(const v1::Plan plan, deployer.MakePlan(deployment));
  v1::DeployRequest request;
  *request.mutable_deployment() = deployment;
  request.set_plan_hash(plan.hash());
  request.set_idempotency_key(RandomId());
  v1::Outcome outcome;
  const auto on_event = [&](const v1::DeployEvent& event) {
    outcome.MergeFrom(event.outcome());
    if (listener.send) listener.send(event);
  };
  UC_RETURN_IF_ERROR(deployer.Deploy(request, {on_event, listener.gone}));
  if (outcome.result() == v1::Outcome::RESULT_COMMITTED ||
      outcome.result() == v1::Outcome::RESULT_UNCHANGED) {
    return absl::OkStatus();
  }
  return absl::UnknownError(absl::StrCat(outcome.failure(), "\nSee: uc rollout status ",
                                         deployment.project(), "/", outcome.revision()));
}

}  // namespace

absl::Status DeployUnattended(Deployer& deployer, const v1::Deployment& deployment,
                              const Listener& listener) {
  absl::Status status = PlanAndDeploy(deployer, deployment, listener);
  for (int plans = 1; absl::IsAborted(status) && plans < kMaxPlans && !listener.gone(); ++plans)
    status = PlanAndDeploy(deployer, deployment, listener);
  return status;
}

}  // namespace uc::rollout
