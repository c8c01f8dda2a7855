// A project's revisions, and the changes that start from them: updates and rollbacks.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "client/client.h"
#include "uc/v1/revision.pb.h"

namespace uc {

// Says how a change is retried after a transient error or a stale plan.
struct Backoff {
  // The total number of attempts. One means that nothing is retried.
  int attempts = 5;
  // Each pause is `factor` times the previous pause, up to `longest`.
  absl::Duration first = absl::Milliseconds(200);
  double factor = 2;
  absl::Duration longest = absl::Seconds(10);
};

// Says when an update or a rollback returns.
enum class WaitUntil : uint8_t {
  // Only replicas of the new revision are left, and they have reached their full count.
  kPrimaryRolled,
  // The first old replica has left the routes, or the rollout has ended. For a service without
  // ingress, the change fails with InvalidArgument before anything changes.
  kDrainingStarted,
  kRolloutStarted,
};

struct ChangeOptions {
  // `plan.wait` is ignored: every change except a dry run waits for an open rollout to end.
  PlanOptions plan;
  // By default the user is this process's user, and the command is "update" or "rollback".
  v1::Author author;
  // Replaces the containers even if nothing has changed.
  bool force = false;
  bool dry_run = false;
  // `skip_health` and `timeout` mean the same as in v1::Deployment.
  bool skip_health = false;
  std::optional<absl::Duration> timeout;
  // For a rollback of a whole project, kPrimaryRolled means the end of the rollout.
  WaitUntil wait_until = WaitUntil::kPrimaryRolled;
  // How long kPrimaryRolled waits for the full count after the old replicas have gone.
  absl::Duration count_patience = absl::Minutes(2);
  // How long kDrainingStarted waits for the machines to confirm the new routes. They confirm only
  // after their requests in flight have ended, but by this time they send the old replica no new
  // requests.
  absl::Duration route_patience = absl::Seconds(2);
  Backoff backoff;

  // Sees each plan before it is rolled out. If it returns an error, the change ends with that
  // error.
  std::function<absl::Status(const v1::Plan&)> on_plan;
  Client::OnEvent on_event;
  // Is told about each retry, and about what a committed update is still waiting for.
  std::function<void(const std::string&)> on_delay;
  // If set, this is called instead of Client::Deploy. It is for a caller that lets its user
  // interrupt and steer the rollout.
  std::function<absl::StatusOr<v1::Outcome>(const PlannedDeploy&, const Client::OnEvent&,
                                            const Cancellation&)>
      deploy;

  // If an update names no project and several projects have the service, this project is chosen.
  std::string preferred_project;
  // Makes a rollback use the values that the cluster's secrets had at that revision, instead of
  // their current values.
  bool old_secrets = false;
};

enum class ChangeResult : uint8_t {
  // The change has progressed as far as `wait_until` asks.
  kUpdated,
  // There was nothing to do, and there is no new revision.
  kUnchanged,
  // kPlanned is the result of a dry run, and kStarted is the result of WaitUntil::kRolloutStarted.
  kPlanned,
  kStarted,
  // After kNoSuchService, kChangedElsewhere and kImageUnavailable, nothing has changed.
  kNoSuchService,
  kChangedElsewhere,
  kImageUnavailable,
  // The change was committed, but the service was removed before it was seen at its full count.
  kDeletedAfterUpdate,
  // The change was committed, but the service did not reach its full count within `count_patience`.
  kShortOfReplicas,
  // The change failed. The old revision runs again, and has been checked.
  kRolledBack,
  // The change failed, and the undo either failed too or needs confirmation. The rollout is paused.
  kRollbackFailed,
  // The change failed, and the service's failure_action is pause.
  kPaused,
};

// Returns the result's name in JSON, such as "changed_elsewhere".
std::string NameOf(ChangeResult result);

struct ChangeReport {
  ChangeResult result = ChangeResult::kUnchanged;
  // Explains the result when `outcome` does not.
  std::string message;
  // The last plan that was made, if any.
  v1::Plan plan;
  // The outcome is set if the client saw the rollout end.
  std::optional<v1::Outcome> outcome;
};

// Reads the history of a project, and makes changes that start from a stored revision, so they need
// no Compose file. The class is thread-safe, and must not outlive the client.
class Revisions {
 public:
  explicit Revisions(Client& client) : client_(client) {}

  // History and Diff are the calls of revision.proto.
  absl::StatusOr<v1::History> History(const v1::HistoryRequest& request,
                                      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RevisionDiff> Diff(const v1::DiffRequest& request,
                                        const Cancellation& cancellation = Cancellation::Never());

  // Patches a service, and pins the patch's image according to the service's pull policy. The
  // project and the service are looked up as in HistoryRequest. If `base_revision` is unset, the
  // base is the revision that is current when the call begins. After an error nothing has changed,
  // unless RolloutMayGoOn is true of it.
  absl::StatusOr<ChangeReport> Update(const std::string& project, v1::ServicePatch patch,
                                      const ChangeOptions& options = {},
                                      const Cancellation& cancellation = Cancellation::Never());

  // Brings back a revision of the project or of one service, with the same guarantees as Update.
  // Zero means the latest revision that differs from what runs.
  absl::StatusOr<ChangeReport> RollBack(const v1::HistoryRequest& what, uint64_t to_revision = 0,
                                        const ChangeOptions& options = {},
                                        const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
