// A project's revisions, and the changes that start from them: updates and rollbacks.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "client/client.h"
#include "uc/v1/revision.pb.h"

namespace uc {

// How a change tries again after an error that may pass, or a plan that has gone stale.
struct Backoff {
  // In all. One means that nothing is repeated.
  int attempts = 5;
  // Each pause is `factor` times the last, up to `longest`.
  absl::Duration first = absl::Milliseconds(200);
  double factor = 2;
  absl::Duration longest = absl::Seconds(10);
};

enum class WaitUntil : uint8_t {
  // Only the new revision is left, at its full count.
  kPrimaryRolled,
  // The first old replica has left the routes, or the rollout has ended. InvalidArgument, before
  // anything changes, for a service with no ingress.
  kDrainingStarted,
  kRolloutStarted,
};

struct ChangeOptions {
  // Its `wait` is not used: all but a dry run wait for their turn.
  PlanOptions plan;
  // By default this process's user, and "update" or "rollback".
  v1::Author author;
  // Replaces the containers even if nothing has changed.
  bool force = false;
  bool dry_run = false;
  // As in Deployment.
  bool skip_health = false;
  std::optional<absl::Duration> timeout;
  // A rollback of a whole project takes kPrimaryRolled to mean the end of its rollout.
  WaitUntil wait_until = WaitUntil::kPrimaryRolled;
  // How long kPrimaryRolled waits for the full count, once the old replicas have gone.
  absl::Duration count_patience = absl::Minutes(2);
  // Machines confirm new routes only once their requests in flight have ended. kDrainingStarted
  // waits this long for that; by then they send the old replica nothing new.
  absl::Duration route_patience = absl::Seconds(2);
  Backoff backoff;

  // Sees each plan before it is rolled out. An error ends the change with that error.
  std::function<absl::Status(const v1::Plan&)> on_plan;
  Client::OnEvent on_event;
  // Told of each retry, and of what a committed update still waits for.
  std::function<void(const std::string&)> on_delay;
  // Takes the place of Client::Deploy, for a caller that shows and steers the rollout itself.
  std::function<absl::StatusOr<v1::Outcome>(const PlannedDeploy&, const Client::OnEvent&,
                                            const Cancellation&)>
      deploy;

  // For an update that names no project: this one wins if several projects have the service.
  std::string preferred_project;
  // For a rollback: the cluster's secrets get the values that they had then, not their present
  // ones.
  bool old_secrets = false;
};

enum class ChangeResult : uint8_t {
  // As far as `wait_until` asks.
  kUpdated,
  // There was nothing to do, and there is no new revision.
  kUnchanged,
  // Of a dry run, and of kRolloutStarted.
  kPlanned,
  kStarted,
  // With these three, nothing has changed.
  kNoSuchService,
  kChangedElsewhere,
  kImageUnavailable,
  // It was committed, and the service was removed before it was seen at its full count.
  kDeletedAfterUpdate,
  // It was committed, but the full count did not come within `count_patience`.
  kShortOfReplicas,
  // It failed, and the old revision runs again and has been checked.
  kRolledBack,
  // It failed, and the undo failed too or waits for a yes. The rollout is paused.
  kRollbackFailed,
  // It failed, and the service's failure_action is pause.
  kPaused,
};

// Such as "changed_elsewhere".
std::string NameOf(ChangeResult result);

struct ChangeReport {
  ChangeResult result = ChangeResult::kUnchanged;
  // Why, where `outcome` does not say.
  std::string message;
  // The last that was made, if any.
  v1::Plan plan;
  // If its rollout was seen to end.
  std::optional<v1::Outcome> outcome;
};

// Thread-safe. It must not outlive the client.
class Revisions {
 public:
  explicit Revisions(Client& client) : client_(client) {}

  // The calls of revision.proto.
  absl::StatusOr<v1::History> History(const v1::HistoryRequest& request,
                                      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::RevisionDiff> Diff(const v1::DiffRequest& request,
                                        const Cancellation& cancellation = Cancellation::Never());

  // Patches a service, and pins the patch's image as the service's pull policy says. The project
  // and the service are found as in HistoryRequest. With no `base_revision`, the base is what is
  // current when the call begins. After an error nothing has changed, unless RolloutMayGoOn.
  absl::StatusOr<ChangeReport> Update(const std::string& project, v1::ServicePatch patch,
                                      const ChangeOptions& options = {},
                                      const Cancellation& cancellation = Cancellation::Never());

  // Brings back a revision of the project, or of one service, in the same way. Zero means the
  // latest that differs from what runs.
  absl::StatusOr<ChangeReport> RollBack(const v1::HistoryRequest& what, uint64_t to_revision = 0,
                                        const ChangeOptions& options = {},
                                        const Cancellation& cancellation = Cancellation::Never());

 private:
  Client& client_;
};

}  // namespace uc
