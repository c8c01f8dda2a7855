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
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/keeper.h"
#include "machine/containers/replicas/publication.h"
#include "machine/host/docker/engine.h"

namespace uc {

// Runs this machine's replicas, each through a Controller. It executes the commands of rollouts,
// keeps the containers running with or without quorum, publishes their statuses, and removes the
// replicas that the store no longer wants. Commands may be executed only between Run and Halt.
// Thread-safe.
class ReplicaHost {
 public:
  struct Options {
    std::string machine_id;
    Folders folders;
    NetworkConfig network;
    // These callbacks run on any thread: the first when a status has changed, and the second
    // whenever the engine comes up.
    std::function<void()> on_status;
    std::function<void()> on_engine_up;
    // Receives each observation of a replica. The calls for one replica never overlap, but calls
    // for different replicas may.
    std::function<void(const Sighting&)> on_sighting = [](const Sighting&) {};
  };

  struct Local {
    std::string project;
    v1::ReplicaStatus status;
  };

  // Loads the replicas' records, and touches no container yet. The engine, database and mirror must
  // outlive the host.
  static absl::StatusOr<std::unique_ptr<ReplicaHost>> Open(Engine& engine, Database& database,
                                                           Mirror& mirror, Options options);

  // Removes every container with its files, when the machine leaves its cluster.
  static absl::Status RemoveContainers(Engine& engine, Database& database, const Folders& folders);

  // Starts the threads that manage the containers.
  void Run();

  // Stops those threads, and leaves the containers as they are. No callback runs afterwards.
  void Halt();

  // These functions execute the commands of the same names, and Retire executes stop and remove. A
  // command that the store or a later generation has overtaken changes nothing.
  Keeper::Result Start(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result RunJob(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Monitor(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Check(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Retire(const v1::Order& order, const Cancellation& cancellation);

  // Suspends, stops or starts the one replica that `control` names. The result of a start has
  // `detail` set if the container has already run to its end.
  Keeper::Result Control(const v1::Order::Control& control, const Cancellation& cancellation);

  // Returns the next part of a container's output. While the container runs, the part ends with a
  // whole line.
  absl::StatusOr<v1::ReadOutputResponse> ReadOutput(const v1::ReadOutputRequest& request) const;

  Depot& depot() { return depot_; }
  LocalEdits& edits() { return edits_; }

  // Returns the status of every replica. A replica's state is unknown until the engine has been
  // asked about it.
  std::vector<Local> List() const;

  // Returns why no container can be started now, or OK.
  absl::Status EngineStatus() const;
  // Returns EngineStatus once that is OK or the timeout has passed.
  absl::Status AwaitEngine(absl::Duration timeout) const;

 private:
  friend class OneOff;

  ReplicaHost(Engine& engine, Database& database, Mirror& mirror, Options options);

  // Returns the replica's controller, and creates it if needed. Returns null if there is none and
  // the store no longer wants the replica started.
  absl::StatusOr<std::shared_ptr<Keeper>> Adopt(const std::string& name, const v1::Order& order);
  absl::StatusOr<std::shared_ptr<Keeper>> AddKeeper(v1::LocalReplica record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns `result`. If that is a success, it first waits until the store shows the controller's
  // status.
  Keeper::Result Published(const Keeper& keeper, Keeper::Result result) const;
  // Returns whether the container may not start yet: it is a one-off that is being held, or it
  // collides with a container that is still stopping.
  bool MustWait(const v1::LocalReplica& record) const;
  // ReleaseVolume and VolumeUsers implement VolumeManager::Users.
  bool StandAside(const std::string& volume);
  std::multimap<std::string, std::string> VolumeUsers() const;
  std::shared_ptr<Keeper> Find(const std::string& name) const;
  std::vector<std::shared_ptr<Keeper>> Keepers() const;
  void Disturb(const std::shared_ptr<Keeper>& keeper);

  absl::Duration WatchEngine(const Cancellation& stopping);
  void SetEngineStatus(const absl::Status& status);
  // Sets each controller's goal from the replica's record in the mirror.
  void FollowStore();
  // Drops the controllers and records of removed replicas, and releases their addresses.
  void ForgetGone();

  Engine& engine_;
  Database& database_;
  Mirror& mirror_;
  const Options options_;
  Depot depot_;
  LocalEdits edits_;
  const Workshop workshop_;
  const Keeper::Surroundings surroundings_;
  Publication publication_;

  mutable absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Keeper>> keepers_ ABSL_GUARDED_BY(mutex_);
  std::map<Ipv4Address, absl::Time> released_ ABSL_GUARDED_BY(mutex_);
  // The names of the one-off containers that are not to be started yet.
  std::set<std::string> held_ ABSL_GUARDED_BY(mutex_);
  absl::Status engine_status_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("its daemon is starting");

  // The order of these members matters for destruction. Controllers wake the first two workers, and
  // the last two workers start controllers.
  std::optional<Worker> recorder_;
  std::optional<Worker> publisher_;
  std::optional<TaskGroup> tenders_;
  std::optional<Worker> follower_;
  std::optional<Worker> watcher_;
  std::optional<Mirror::Subscription> subscription_;
  std::optional<Mirror::Subscription> own_rows_;
};

}  // namespace uc
