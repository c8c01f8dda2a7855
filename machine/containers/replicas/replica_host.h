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

// This machine's replicas. It carries out rollouts' orders, keeps the containers running with or
// without quorum, publishes their statuses, and removes those that the store no longer wants.
// Thread-safe.
class ReplicaHost {
 public:
  struct Options {
    std::string machine_id;
    Folders folders;
    NetworkConfig network;
    // Called, on any thread, when a status has changed, and when the engine is (back) up.
    std::function<void()> on_status;
    std::function<void()> on_engine_up;
    // Called for one replica at a time, and for several at once.
    std::function<void(const Sighting&)> on_sighting = [](const Sighting&) {};
  };

  struct Local {
    std::string project;
    v1::ReplicaStatus status;
  };

  // Loads the records, and touches no container yet.
  static absl::StatusOr<std::unique_ptr<ReplicaHost>> Open(Engine& engine, Database& database,
                                                           Mirror& mirror, Options options);

  // Removes every container with its files, when the machine leaves its cluster.
  static absl::Status RemoveContainers(Engine& engine, Database& database, const Folders& folders);

  // Starts looking after the containers.
  void Run();

  // Stops that, and leaves them as they are. No callback runs afterwards.
  void Halt();

  // These carry out the orders of their names; Retire, those to stop and to remove. An order that
  // the store or a later life has overtaken changes nothing.
  Keeper::Result Start(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result RunJob(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Monitor(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Check(const v1::Order& order, const Cancellation& cancellation);
  Keeper::Result Retire(const v1::Order& order, const Cancellation& cancellation);

  // Suspends, stops or starts the one replica that it names. A start's `detail` is set if the
  // container has already run to its end.
  Keeper::Result Control(const v1::Order::Control& control, const Cancellation& cancellation);

  absl::StatusOr<v1::ReadOutputResponse> ReadOutput(const v1::ReadOutputRequest& request) const;

  Depot& depot() { return depot_; }
  LocalEdits& edits() { return edits_; }

  // A state is unknown until the engine has been asked.
  std::vector<Local> List() const;

  // Why no container can be started now, or OK.
  absl::Status EngineStatus() const;
  // The same, once it is OK or the time is up.
  absl::Status AwaitEngine(absl::Duration timeout) const;

 private:
  friend class OneOff;

  ReplicaHost(Engine& engine, Database& database, Mirror& mirror, Options options);

  // Null if the store no longer wants it started, and this machine has never had it.
  absl::StatusOr<std::shared_ptr<Keeper>> Adopt(const std::string& name, const v1::Order& order);
  absl::StatusOr<std::shared_ptr<Keeper>> AddKeeper(v1::LocalReplica record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns a success once the store shows the keeper's status.
  Keeper::Result Published(const Keeper& keeper, Keeper::Result result) const;
  bool MustWait(const v1::LocalReplica& record) const;
  // See Depot::Users.
  bool StandAside(const std::string& volume);
  std::multimap<std::string, std::string> VolumeUsers() const;
  std::shared_ptr<Keeper> Find(const std::string& name) const;
  std::vector<std::shared_ptr<Keeper>> Keepers() const;
  void Disturb(const std::shared_ptr<Keeper>& keeper);

  absl::Duration WatchEngine(const Cancellation& stopping);
  void SetEngineStatus(const absl::Status& status);
  void FollowStore();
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
  // One-off containers that are not to be started yet.
  std::set<std::string> held_ ABSL_GUARDED_BY(mutex_);
  absl::Status engine_status_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("its daemon is starting");

  // Keepers wake the recorder and the publisher, and the two after them start keepers.
  std::optional<Worker> recorder_;
  std::optional<Worker> publisher_;
  std::optional<TaskGroup> tenders_;
  std::optional<Worker> follower_;
  std::optional<Worker> watcher_;
  std::optional<Mirror::Subscription> subscription_;
  std::optional<Mirror::Subscription> own_rows_;
};

}  // namespace uc
