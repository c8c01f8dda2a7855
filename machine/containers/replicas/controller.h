#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"
#include "machine/containers/replicas/container_builder.h"
#include "machine/containers/replicas/decision.h"
#include "machine/containers/replicas/observed_status.h"
#include "machine/containers/replicas/verdicts.h"
#include "machine/host/docker/engine.h"
#include "machine/host/sqlite/database.h"

namespace uc::replicas {

// A LocalReplica is kept in the machine's database under this prefix and its name.
inline constexpr char kLocalReplicaPrefix[] = "replicas/";

// Brings one replica's container to its goal and keeps it there. The Controller decides nothing: it
// drives decision.h and verdicts.h with the mutex, the clock, the database and Docker. Only
// Reconcile touches the container, and the other methods change the intent or wait. Thread-safe.
class Controller {
 public:
  struct Dependencies {
    docker::Engine& engine;
    sqlite::Database& database;
    const ContainerBuilder& builder;
    // Gives Observation::blocked.
    std::function<bool(const v1::LocalReplica&)> must_wait;
    // Gives Observation::owners.
    std::function<absl::StatusOr<Owners>(const v1::Replica&)> observe_owners;
    // Gives the machine's containers the names that their services ask for.
    std::function<void()> assign_names;
    // Gives the replica of that name a free address, or if it is a joiner its owner's.
    std::function<absl::Status(const std::string&)> renew_address;
    // Called after the status has changed.
    std::function<void()> on_status;
    std::function<void(const ObservedStatus&)> on_observed;
    // May be null.
    std::function<void(const v1::Replica&, const Cancellation&)> before_removal;
  };
  using Result = absl::StatusOr<v1::CommandResult>;

  Controller(const Dependencies& deps, v1::LocalReplica record);

  // These facts never change, and cost no copy of the record.
  const std::string& name() const { return name_; }
  const std::string& project() const { return project_; }
  bool one_off() const { return one_off_; }
  const std::vector<v1::Join>& joins() const { return joins_; }

  uint32_t generation() const;
  std::string address() const;
  v1::LocalReplica record() const;
  v1::ReplicaStatus status() const;
  bool leaving() const;
  bool removed() const;
  std::optional<LivenessTarget> liveness_target() const;
  // Says that the container is paused on purpose until that time at the latest, or with a time that
  // has come that it runs again. Meanwhile neither its liveness nor its health checks count.
  void SetPausedUntil(absl::Time end);

  // These change the intent as ReplicaState's methods do. They save the record before they return,
  // so that no reboot revives a replica that was retired.
  absl::StatusOr<bool> SetGoal(const v1::Replica& replica, v1::LocalReplica::Goal goal);
  absl::Status Suspend(const v1::LocalReplica::Suspension& suspension);
  absl::Status StopNow();
  absl::Status Resume();

  // Returns since when ReplicaState::address_idle has held, or the infinite future.
  absl::Time address_idle_since() const;
  // These change the address as ReplicaState's methods do. They call no dependency but the
  // database, so the status goes out with the next change of any replica.
  absl::Status ReleaseAddress();
  absl::Status SetAddress(const std::string& address);

  // Changes the status as ReplicaState::SetProblem does, even while a round hangs in Docker.
  absl::Status SetProblem(int pid, const std::string& problem);
  // These record that idle ports listen, and that the container listens on some port.
  absl::Status MarkOpen(const std::set<uint16_t>& ports);
  absl::Status MarkServer();

  // Asks for another round. Returns true if no thread is in Reconcile, so the caller must run it.
  bool Wake();
  // Runs rounds until nothing is left to do.
  void Reconcile(const Cancellation& stopping);

  // The methods below wait, and fail with the first error that a round meets in the meantime.
  Result AwaitStart(const v1::MachineCommand& command, const Cancellation& cancellation);
  Result AwaitJob(const Cancellation& cancellation);
  Result AwaitStopped(const v1::MachineCommand& command, const Cancellation& cancellation);
  Result Monitor(const v1::MachineCommand& command, const Cancellation& cancellation);
  Result Check(const v1::MachineCommand& command, const Cancellation& cancellation);
  // Waits until the container has stopped, or the suspension is over and the container has started.
  absl::Status AwaitSuspension(const Cancellation& cancellation);
  // Waits until `done` holds, or the job has ended.
  absl::Status AwaitConditionOrEnd(
      const std::function<bool(const v1::LocalReplica&, const v1::ReplicaStatus&)>& done,
      const Cancellation& cancellation);

 private:
  // Runs one round, and returns the wait that ends it.
  Action RunRound(const Intent& intent, const Cancellation& stopping);
  // Calls KillStrays once after each restart of the engine. Returns whether it has found any.
  bool KillStraysOnce(const docker::ContainerInfo& stopped);
  absl::StatusOr<Observation> Observe(const Intent& intent) const;
  absl::StatusOr<std::optional<docker::ContainerInfo>> Inspect() const;
  // `config` carries the container's configuration from kPrepareCreate to kCreate.
  absl::Status Perform(const Action& action, const Observation& observed,
                       const Cancellation& stopping, docker::ContainerConfig& config,
                       ActionResult& result) const;
  void Announce(const Observation& observed, absl::string_view start_error = "") const;
  std::string LastOutput() const;

  template <typename Reader>
  auto Read(const Reader& reader) const ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(&mutex_);
    return reader(state_);
  }
  // Applies `change` to the state, or nothing if it fails or the record cannot be saved.
  absl::Status Update(const std::function<absl::Status(ReplicaState&)>& change)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // Does the same without calling `on_status`, and returns whether the status has changed.
  absl::StatusOr<bool> UpdateSilently(const std::function<absl::Status(ReplicaState&)>& change)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // `done` and `judge` are called with the mutex held. Reaching the deadline is no error.
  absl::Status Await(const std::function<bool(const ReplicaState&)>& done,
                     const Cancellation& cancellation, absl::Time deadline = absl::InfiniteFuture())
      ABSL_LOCKS_EXCLUDED(mutex_);
  Result AwaitVerdict(const std::function<Verdict(const ReplicaState&, absl::Time now)>& judge,
                      const Cancellation& cancellation);
  Result AwaitPatiently(const v1::MachineCommand& command, const Cancellation& cancellation);
  v1::CommandResult ResultOf(Verdict verdict) const;

  const Dependencies& deps_;
  const std::string name_;
  const std::string project_;
  const bool one_off_;
  const std::vector<v1::Join> joins_;
  std::atomic<bool> paused_ = false;
  // Only Reconcile uses this field.
  std::string swept_instance_;

  mutable absl::Mutex mutex_;
  ReplicaState state_ ABSL_GUARDED_BY(mutex_);
  absl::Time address_idle_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  bool reconciling_ ABSL_GUARDED_BY(mutex_) = false;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  int errors_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::replicas
