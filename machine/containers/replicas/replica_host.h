#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/container_names.h"
#include "machine/containers/replicas/controller.h"
#include "machine/containers/replicas/status_publisher.h"
#include "machine/host/docker/engine.h"

namespace uc::replicas {

// Runs this machine's replicas, each through a Controller. It executes the commands of rollouts,
// keeps the containers running with or without quorum, publishes their statuses, and removes the
// replicas that the store no longer wants. Commands may be executed only between Run and Halt.
// Thread-safe.
class ReplicaHost {
 public:
  struct Options {
    std::string machine_id;
    process::Folders folders;
    docker::NetworkConfig network;
    // These callbacks run on any thread: the first when a status has changed, and the second
    // whenever the engine comes up.
    std::function<void()> on_status;
    std::function<void()> on_engine_up;
    // Receives each observation of a replica. The calls for one replica never overlap, but calls
    // for different replicas may.
    std::function<void(const ObservedStatus&)> on_observed = [](const ObservedStatus&) {};
    // Runs before a replica's container is removed for good, and may take its time.
    std::function<void(const v1::Replica&, const Cancellation&)> before_removal;
    // Reads the blobs that the replicas' specs name.
    volumes::OpenBlob open_blob;
    // The clock that says whether an address has been out of use for long enough.
    std::function<absl::Time()> now = absl::Now;
  };

  struct LocalStatus {
    std::string project;
    v1::ReplicaStatus status;
  };

  // Loads the replicas' records, and touches no container yet. The engine, database and mirror must
  // outlive the host.
  static absl::StatusOr<std::unique_ptr<ReplicaHost>> Open(docker::Engine& engine,
                                                           sqlite::Database& database,
                                                           store::Mirror& mirror, Options options);

  // Removes every container with its files, when the machine leaves its cluster.
  static absl::Status RemoveContainers(docker::Engine& engine, sqlite::Database& database,
                                       const process::Folders& folders);

  // Starts the threads that manage the containers.
  void Run();

  // Stops those threads, and leaves the containers as they are. No callback runs afterwards.
  void Halt();

  // These functions execute the commands of the same names, and Retire executes stop and remove. A
  // command that the store or a later generation has overtaken changes nothing.
  Controller::Result Start(const v1::MachineCommand& command, const Cancellation& cancellation);
  Controller::Result RunJob(const v1::MachineCommand& command, const Cancellation& cancellation);
  Controller::Result Monitor(const v1::MachineCommand& command, const Cancellation& cancellation);
  Controller::Result Check(const v1::MachineCommand& command, const Cancellation& cancellation);
  Controller::Result Retire(const v1::MachineCommand& command, const Cancellation& cancellation);

  // Returns the result of Start or RunJob. If that failed for want of an address, it waits a moment
  // and returns a pending result instead, so that the rollout goes on stopping other replicas.
  static Controller::Result PendingIfNoAddress(Controller::Result result,
                                               const Cancellation& cancellation);

  // Suspends, stops or starts the one replica that `control` names. The result of a start has
  // `detail` set if the container has already run to its end. `drain_time` is how long the other
  // machines may wait for a suspended replica's requests.
  Controller::Result Control(const v1::MachineCommand::Control& control,
                             const Cancellation& cancellation,
                             absl::Duration drain_time = absl::ZeroDuration());

  // Returns the next part of a container's output. While the container runs, the part ends with a
  // whole line.
  absl::StatusOr<v1::ReadOutputResponse> ReadOutput(const v1::ReadOutputRequest& request) const;

  volumes::VolumeManager& volumes() { return volumes_; }
  FileCache& files() { return files_; }
  LocalEdits& edits() { return edits_; }

  // Returns the status of every replica. A replica's state is unknown until the engine has been
  // asked about it.
  std::vector<LocalStatus> List() const;
  // Returns the same statuses without their projects.
  std::vector<v1::ReplicaStatus> Statuses() const;
  // Returns every replica, also those that the store has dropped and that are still being removed.
  std::vector<v1::Replica> Replicas() const;

  // Returns why no container can be started now, or OK.
  absl::Status EngineStatus() const;
  // Returns EngineStatus once that is OK or the timeout has passed.
  absl::Status AwaitEngine(absl::Duration timeout) const;

 private:
  friend class OneOff;
  friend class Pause;

  ReplicaHost(docker::Engine& engine, sqlite::Database& database, store::Mirror& mirror,
              Options options);

  // Returns the replica's controller, and creates it if needed. Returns null if there is none and
  // the store no longer wants the replica started.
  absl::StatusOr<std::shared_ptr<Controller>> FindOrAddController(
      const std::string& name, const v1::MachineCommand& command);
  absl::StatusOr<std::shared_ptr<Controller>> AddController(v1::LocalReplica record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns `result`. Other machines route by a replica's status, so a success carries that to the
  // leader, and a result that is pending or a job's first waits until the store shows it.
  Controller::Result Report(const Controller& controller, Controller::Result result) const;
  // Returns whether the container may not start yet: it is a one-off that is being held, or it
  // collides with a container that is still stopping.
  bool MustWait(const v1::LocalReplica& record) const;
  // ReleaseVolume and VolumeUsers implement VolumeManager::Users.
  bool ReleaseVolume(const std::string& volume);
  std::multimap<std::string, std::string> VolumeUsers() const;
  std::shared_ptr<Controller> Find(const std::string& name) const;
  std::vector<std::shared_ptr<Controller>> Controllers() const;
  void Wake(const std::shared_ptr<Controller>& controller);

  // Returns an address for a new container. If none is free, a retired replica loses its own.
  absl::StatusOr<Ipv4Address> TakeAddress() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Implements Controller::Dependencies::renew_address.
  absl::Status RenewAddress(const std::string& name);

  // Waits until the owners of a new joiner have controllers. A rollout starts them at the same
  // time.
  absl::Status AwaitOwners(const std::string& name, const v1::MachineCommand& command,
                           const Cancellation& cancellation) const;
  // Names the owners of a new joiner's namespaces, and gives it the address of its network's owner.
  absl::Status BindToOwners(v1::LocalReplica& record) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Owners> ObserveOwners(const v1::Replica& joiner) const;
  void WakeWithJoiners(const std::string& name);
  // Returns how soon to do it again.
  absl::Duration AssignContainerNames();

  absl::Duration WatchEngine(const Cancellation& stopping);
  void SetEngineStatus(const absl::Status& status);
  // Sets each controller's goal from the replica's record in the mirror.
  void SyncGoalsFromStore();
  // Drops the controllers and records of removed replicas, and releases their addresses.
  void ForgetRemoved();

  docker::Engine& engine_;
  sqlite::Database& database_;
  store::Mirror& mirror_;
  const Options options_;
  volumes::VolumeManager volumes_;
  LocalEdits edits_;
  FileCache files_;
  ContainerNames names_;
  const ContainerBuilder builder_;
  const Controller::Dependencies controller_deps_;
  StatusPublisher status_publisher_;

  mutable absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Controller>> controllers_ ABSL_GUARDED_BY(mutex_);
  std::map<Ipv4Address, absl::Time> released_addresses_ ABSL_GUARDED_BY(mutex_);
  // The names of the one-off containers that are not to be started yet.
  std::set<std::string> held_one_offs_ ABSL_GUARDED_BY(mutex_);
  absl::Status engine_status_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("its daemon is starting");

  std::optional<Worker> file_pruner_;

  // The order of these members matters for destruction. Controllers wake the first two workers, and
  // the last two workers start controllers.
  std::optional<Worker> location_worker_;
  std::optional<Worker> publish_worker_;
  std::optional<TaskGroup> reconcile_tasks_;
  std::optional<Worker> liveness_worker_;
  std::optional<Worker> name_worker_;
  std::optional<Worker> goal_worker_;
  std::optional<Worker> engine_watcher_;
  std::optional<store::Mirror::Subscription> replica_changes_;
  std::optional<store::Mirror::Subscription> own_row_changes_;
};

}  // namespace uc::replicas
