#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"
#include "machine/containers/replicas/container_builder.h"
#include "machine/containers/replicas/observed_status.h"
#include "machine/host/docker/engine.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/local.pb.h"
#include "uc/v1/peer.pb.h"

namespace uc::replicas {

// Where a LocalReplica is kept, before its name.
inline constexpr char kLocalReplicaPrefix[] = "replicas/";

inline bool IsJob(const v1::Replica& replica) { return replica.role() != v1::Replica::ROLE_SERVER; }

inline bool IsOneOff(const v1::Replica& replica) {
  return replica.role() == v1::Replica::ROLE_ONE_OFF;
}

// Whether it is stopped on purpose, or about to be.
inline bool IsSuspended(const v1::LocalReplica& record) {
  return record.has_suspension() && !record.suspension().restart();
}

// Whether it has ports or a health check of its own. To a rollout, its exit is then never success.
bool IsMeantToServe(const v1::LocalReplica& record);

// Brings one replica's container to its goal, and keeps it there: started, ready, and started again
// when it ends. Only Tend changes the container; everything else sets the goal or waits.
// Thread-safe.
class Controller {
 public:
  struct Dependencies {
    docker::Engine& engine;
    sqlite::Database& database;
    const ContainerBuilder& builder;
    // Whether the container must wait for one that is on its way out.
    std::function<bool(const v1::LocalReplica&)> must_wait;
    // Called after the status has changed.
    std::function<void()> on_status;
    std::function<void(const ObservedStatus&)> on_observed;
  };

  Controller(const Dependencies& deps, v1::LocalReplica record);

  // These never change, and cost no copy of the record.
  const std::string& name() const { return name_; }
  const std::string& project() const { return project_; }
  const std::string& address() const { return address_; }
  bool one_off() const { return one_off_; }

  uint32_t generation() const;
  v1::LocalReplica record() const;
  v1::ReplicaStatus status() const;
  // Whether its container is to end, and may not have yet.
  bool leaving() const;
  // Whether its container is removed for good.
  bool removed() const;

  // Notes the goal for that life of the replica, on disk first, so that no reboot revives one that
  // was retired. A (life, goal) before the present one is ignored, and so is all after removal.
  // Returns whether anything changed.
  absl::StatusOr<bool> SetGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal);

  // These three change the suspension, on disk first; see controller_suspension.cc. Resume also
  // starts a container that has ended for good, or is waiting to be restarted.
  absl::Status Suspend(const v1::LocalReplica::Suspension& suspension);
  absl::Status StopNow();
  absl::Status Resume();
  // Waits until the container has stopped, or the suspension is over and it has started.
  absl::Status AwaitSuspension(const Cancellation& cancellation);

  // Asks for another look at the container. True if the caller is to run Tend, as nobody is.
  bool Wake();

  // Works until nothing is left to do.
  void Reconcile(const Cancellation& stopping);

  // These wait for what an order asks, and return the first error that Tend meets after they are
  // called. A replica that fails is a result with `failure` set. See controller_commands.cc.
  using Result = absl::StatusOr<v1::CommandResult>;
  Result AwaitStart(const v1::MachineCommand& command, const Cancellation& cancellation);
  Result AwaitJob(const Cancellation& cancellation);
  Result AwaitStopped(const v1::MachineCommand& command, const Cancellation& cancellation);
  // Of a job: until `done` holds, or it has ended.
  absl::Status AwaitConditionOrEnd(
      const std::function<bool(const v1::LocalReplica&, const v1::ReplicaStatus&)>& done,
      const Cancellation& cancellation);
  Result Monitor(const v1::MachineCommand& command, const Cancellation& cancellation);
  Result Check(const v1::MachineCommand& command, const Cancellation& cancellation);

 private:
  using Local = v1::LocalReplica;
  using Status = v1::ReplicaStatus;
  // When to look again, if nothing disturbs it.
  using Next = absl::StatusOr<absl::Duration>;
  static constexpr absl::Duration kNow = absl::ZeroDuration();
  static constexpr absl::Duration kWhenDisturbed = absl::InfiniteDuration();

  // What one step goes by.
  struct Look {
    bool running() const { return exists && container.running; }
    bool ended() const { return exists && container.started_at && !container.running; }
    // Tells one run of the container from another.
    std::string run() const;
    // As: exited with code 1.
    std::string ending() const;

    Local record;
    bool exists = false;
    docker::ContainerInfo container;
    const Cancellation& stopping;
  };

  // What Tend remembers of one life.
  struct Tending {
    uint32_t life = 0;
    // Set once the container has been seen to have ended, and is to be started again.
    std::optional<absl::Time> restart_at;
    // Restarts in a row that did not last.
    uint32_t attempts = 0;
    // When the present run was first probed, passed, and was first found unhealthy.
    std::optional<absl::Time> probed_at;
    absl::Time passed_at = absl::InfinitePast();
    std::optional<absl::Time> ill_at;
    // Of a job that may have been started, and shows no sign of it.
    std::optional<absl::Time> doubted_at;
    // It has stood aside since its last start.
    bool aside = false;
  };

  // An end of its readiness.
  struct Lapse {
    std::string what;
    absl::Time time;
    // The store revision of the monitor order that reported it.
    std::optional<int64_t> reported_to;
  };

  // Each step looks once and acts once. See controller_steps.cc.
  Next Step(const Cancellation& stopping);
  Next StepJob(const Look& look);
  Next StepSuspended(const Look& look);
  Next StepAside(const Look& look, const absl::Status& reason);
  Next StepAfterEnd(const Look& look);
  Next StepToStarted(const Look& look);
  Next StepToReady(const Look& look);
  Next StepWhileReady(const Look& look);
  Next StepWhileIll(const Look& look);
  Next StepToStopped(const Look& look);
  Next StepToRest(const Look& look);
  absl::Status Create(const Look& look);
  absl::Status Start(const Look& look);
  absl::Status RunPostStart(const Look& look);
  // Notes why its first run failed, and retires it unless it is to keep trying.
  Next Fail(const Look& look, const std::string& failure);
  // Notes that it is not to be started again.
  Next Finish(const Look& look, Local::End end, const std::string& failure = "");

  // The first does nothing if another life has begun since `look`.
  absl::Status Edit(const Look& look, const std::function<void(Local&)>& edit);
  absl::Status Edit(const std::function<void(Local&)>& edit) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status EditSuspension(const std::function<void(Local&)>& edit);
  void Report(Status::State state, const Look& look);
  void SetState(Status::State state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Tell(const Look& look, std::string start_error = "") const;
  void NoteHealth(std::string health);
  std::string LastHealth() const;
  std::string LastOutput() const;
  v1::CommandResult Failure(const std::string& failure) const;
  bool Rests() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // Whether an order for this life has been overtaken.
  bool Outlived(const v1::MachineCommand& command) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // `done` is called with the lock held.
  absl::Status Await(const std::function<bool()>& done, const Cancellation& cancellation,
                     absl::Time deadline = absl::InfiniteFuture()) ABSL_LOCKS_EXCLUDED(mutex_);

  const Dependencies& surroundings_;
  const std::string name_;
  const std::string project_;
  const std::string address_;
  const bool one_off_;
  Tending tending_;

  mutable absl::Mutex mutex_;
  Local record_ ABSL_GUARDED_BY(mutex_);
  Status status_ ABSL_GUARDED_BY(mutex_);
  bool tended_ ABSL_GUARDED_BY(mutex_) = false;
  bool disturbed_ ABSL_GUARDED_BY(mutex_) = false;
  // The last life and goal at which Tend has left the container at rest.
  std::pair<uint32_t, Local::Goal> rested_ ABSL_GUARDED_BY(mutex_) = {0, Local::GOAL_UNSPECIFIED};
  // These three are of the present life, and since this daemon started.
  absl::Time first_ready_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  std::optional<Lapse> lapse_ ABSL_GUARDED_BY(mutex_);
  // What the last health check that failed said.
  std::string health_ ABSL_GUARDED_BY(mutex_);
  int errors_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::replicas
