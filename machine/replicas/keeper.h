#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"
#include "machine/docker/engine.h"
#include "machine/local/database.h"
#include "uc/v1/local.pb.h"
#include "uc/v1/peer.pb.h"

namespace uc {

// Where a LocalReplica is kept, before its name.
inline constexpr char kLocalReplicaPrefix[] = "replicas/";

// Brings one replica's container to its goal, and keeps it there: started, ready, and started again
// when it ends. Only Tend changes the container; everything else sets the goal or waits.
// Thread-safe.
class Keeper {
 public:
  struct Surroundings {
    Engine& engine;
    Database& database;
    // Creates the container.
    std::function<absl::Status(const v1::LocalReplica&)> create;
    // Called after the status has changed.
    std::function<void()> on_status;
  };

  Keeper(const Surroundings& surroundings, v1::LocalReplica record);

  v1::LocalReplica record() const;
  v1::ReplicaStatus status() const;
  // Whether its container and its record are both removed.
  bool gone() const;

  // Notes the goal on disk first, so that no reboot revives a replica that was retired. A goal
  // before the present one is ignored.
  absl::Status SetGoal(v1::LocalReplica::Goal goal);

  // Asks for another look at the container. True if the caller is to run Tend, as nobody is.
  bool Disturb();

  // Works until nothing is left to do.
  void Tend(const Cancellation& stopping);

  // These return the first error that Tend meets after they are called. A replica that fails is a
  // result with `failure` set.
  absl::StatusOr<v1::OrderResult> AwaitReady(const Cancellation& cancellation);
  absl::Status AwaitGoal(const Cancellation& cancellation);
  // Watches a replica that has just become ready, for what is left of its monitor period.
  absl::StatusOr<v1::OrderResult> Monitor(const Cancellation& cancellation);

 private:
  // Each step looks once and acts once, and returns when to look again if nothing disturbs it.
  absl::StatusOr<absl::Duration> Step();
  absl::StatusOr<absl::Duration> StepToRunning(const v1::LocalReplica& record,
                                               const ContainerInfo& container);
  absl::StatusOr<absl::Duration> StepToReady(const v1::LocalReplica& record,
                                             const ContainerInfo& container);
  absl::Status StepToRest(const v1::LocalReplica& record,
                          const std::optional<ContainerInfo>& container);
  // Retires a replica whose first run did not become ready.
  absl::StatusOr<absl::Duration> Fail(const std::string& failure);

  absl::Status Edit(const std::function<void(v1::LocalReplica&)>& edit);
  void Report(v1::ReplicaStatus::State state, const std::optional<ContainerInfo>& container);
  std::string LastOutput() const;
  absl::Status Await(const std::function<bool()>& done, const Cancellation& cancellation,
                     absl::Time deadline = absl::InfiniteFuture()) ABSL_LOCKS_EXCLUDED(mutex_);

  const Surroundings& surroundings_;
  const std::string name_;

  // Tend's own: when the container was last seen to have ended, and how often in a row too soon.
  std::optional<absl::Time> restart_at_;
  int quick_exits_ = 0;
  // Whether the engine has been away since the container started, and so may be what ended it.
  bool engine_lapsed_ = false;

  mutable absl::Mutex mutex_;
  v1::LocalReplica record_ ABSL_GUARDED_BY(mutex_);
  v1::ReplicaStatus status_ ABSL_GUARDED_BY(mutex_);
  bool tended_ ABSL_GUARDED_BY(mutex_) = false;
  bool disturbed_ ABSL_GUARDED_BY(mutex_) = false;
  bool gone_ ABSL_GUARDED_BY(mutex_) = false;
  // The last goal that Tend has reached, other than running.
  v1::LocalReplica::Goal reached_ ABSL_GUARDED_BY(mutex_) = v1::LocalReplica::GOAL_UNSPECIFIED;
  absl::Time monitor_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  // How its readiness first ended, if it has since this daemon started.
  std::string lapse_ ABSL_GUARDED_BY(mutex_);
  int errors_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
