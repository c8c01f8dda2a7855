#include "machine/containers/replicas/replica_host.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/replicas/container_files.h"
#include "machine/containers/replicas/data_locations.h"
#include "machine/containers/replicas/liveness_watcher.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc::replicas {
namespace {

constexpr char kReleasedPrefix[] = "released/";
// Docker drops events without saying so, so every container is inspected this often.
constexpr absl::Duration kRelistInterval = absl::Minutes(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(250);
// How long a booting machine waits to learn which of its replicas were replaced while it was away.
constexpr absl::Duration kBootSyncTimeout = absl::Seconds(4);
constexpr size_t kMaxOutputBytes = 256 << 10;

Ipv4Address AddressOf(const Controller& controller) {
  return Ipv4Address::Parse(controller.address()).value_or(Ipv4Address());
}

v1::CommandResult Failure(const std::string& failure) {
  v1::CommandResult result;
  result.set_failure(failure);
  return result;
}

Controller::Result WithStatus(const Controller& controller, Controller::Result result) {
  v1::ReplicaStatus status = controller.status();
  if (!controller.removed() && status.state() != v1::ReplicaStatus::STATE_UNKNOWN)
    *result->mutable_status() = std::move(status);
  return result;
}

}  // namespace

ReplicaHost::ReplicaHost(docker::Engine& engine, sqlite::Database& database, store::Mirror& mirror,
                         Options options)
    : engine_(engine),
      database_(database),
      mirror_(mirror),
      options_(std::move(options)),
      volumes_(
          engine, database, mirror,
          {.release_volume = [this](const std::string& volume) { return ReleaseVolume(volume); },
           .owns_container = [this](const std::string& name) { return Find(name) != nullptr; },
           .containers_by_volume = [this] { return VolumeUsers(); }}),
      edits_(mirror, database, volumes_, options_.open_blob),
      files_(FileCacheFolder(options_.folders), options_.open_blob,
             [this] {
               return mirror_.Read([this](const store::ClusterView& view) {
                 return view.MachineName(options_.machine_id);
               });
             }),
      names_(engine, database),
      builder_(engine, mirror, volumes_, edits_, files_, options_.network, options_.folders),
      controller_deps_{.engine = engine,
                       .database = database,
                       .builder = builder_,
                       .must_wait = [this](const auto& record) { return MustWait(record); },
                       .observe_owners = [this](const auto& one) { return ObserveOwners(one); },
                       .assign_names = [this] { AssignContainerNames(); },
                       .renew_address = [this](const auto& name) { return RenewAddress(name); },
                       .on_status =
                           [this] {
                             location_worker_->Wake();
                             publish_worker_->Wake();
                             options_.on_status();
                           },
                       .on_observed = options_.on_observed,
                       .before_removal = options_.before_removal},
      status_publisher_(mirror, options_.machine_id, [this] { return Controllers(); }) {}

absl::StatusOr<std::unique_ptr<ReplicaHost>> ReplicaHost::Open(docker::Engine& engine,
                                                               sqlite::Database& database,
                                                               store::Mirror& mirror,
                                                               Options options) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  UC_ASSIGN_OR_RETURN(const auto released,
                      database.LoadAll<google::protobuf::Timestamp>(kReleasedPrefix));
  std::unique_ptr<ReplicaHost> host(new ReplicaHost(engine, database, mirror, std::move(options)));
  UC_RETURN_IF_ERROR(host->names_.Restore());
  const absl::MutexLock lock(&host->mutex_);
  for (auto [name, record] : records) {
    // A one-off container's caller was lost when the previous daemon ended.
    if (IsOneOff(record.replica()) && !record.detached())
      record.set_goal(v1::LocalReplica::GOAL_REMOVE);
    host->controllers_[name] = std::make_shared<Controller>(host->controller_deps_, record);
  }
  for (const auto& [address, time] : released) {
    host->released_addresses_[Ipv4Address::Parse(address).value_or(Ipv4Address())] =
        FromProto(time);
  }
  return host;
}

absl::Status ReplicaHost::RemoveContainers(docker::Engine& engine, sqlite::Database& database,
                                           const process::Folders& folders) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  UC_RETURN_IF_ERROR(ContainerNames(engine, database).Restore());
  TaskGroup stops;
  for (const auto& entry : records) {
    stops.Run([&](const Cancellation&) {
      engine.StopContainer(entry.first, StopGracePeriod(entry.second.runtime_spec())).IgnoreError();
    });
  }
  stops.Wait();
  for (const auto& [name, record] : records) {
    if (absl::Status removed = engine.RemoveContainer(name); !absl::IsNotFound(removed)) {
      UC_RETURN_IF_ERROR(removed);
    }
    UC_RETURN_IF_ERROR(database.Delete(kLocalReplicaPrefix + name));
  }
  return RemoveFiles(folders);
}

void ReplicaHost::Halt() {
  file_pruner_.reset();
  replica_changes_.reset();
  own_row_changes_.reset();
  engine_watcher_.reset();
  goal_worker_.reset();
  name_worker_.reset();
  liveness_worker_.reset();
  reconcile_tasks_.reset();
  publish_worker_.reset();
  location_worker_.reset();
}

void ReplicaHost::Run() {
  file_pruner_.emplace([this](const Cancellation&) {
    LogIfError("removing unpacked files", files_.Prune(absl::Now()));
    return absl::Minutes(1);
  });
  location_worker_.emplace(
      RetryOnFailure("recording where the replicas' data is", [this](const Cancellation&) {
        return RecordDataLocations(mirror_, volumes_, options_.machine_id, Controllers());
      }));
  publish_worker_.emplace([this](const Cancellation&) {
    ForgetRemoved();
    const absl::StatusOr<absl::Duration> next = status_publisher_.Update();
    LogIfError("publishing the replicas' statuses", next.status());
    return next.value_or(kRetryDelay);
  });
  reconcile_tasks_.emplace();
  if (engine_.HasLocalProcesses()) {
    liveness_worker_.emplace([this, watcher = LivenessWatcher()](const Cancellation&) mutable {
      return watcher.Check(Controllers(), mirror_);
    });
  }
  name_worker_.emplace([this](const Cancellation&) { return AssignContainerNames(); });
  goal_worker_.emplace([this](const Cancellation&) {
    SyncGoalsFromStore();
    return kRelistInterval;
  });
  engine_watcher_.emplace([this, booting = true](const Cancellation& stopping) mutable {
    if (std::exchange(booting, false)) {
      mirror_
          .Await([](const store::ClusterView& view) { return view.has_synced; }, kBootSyncTimeout)
          .IgnoreError();
      SyncGoalsFromStore();
    }
    return WatchEngine(stopping);
  });
  replica_changes_.emplace(mirror_, std::vector<std::string>{store::keys::kReplicas}, [this] {
    goal_worker_->Wake();
    name_worker_->Wake();
    publish_worker_->Wake();
    location_worker_->Wake();
  });
  // A late copy of a request can put an older status back, and a rollout that ends may leave
  // statuses unwritten.
  const std::string own = options_.machine_id + "/";
  own_row_changes_.emplace(
      mirror_,
      std::vector<std::string>{store::keys::kStatuses + own, store::keys::kOneOffs + own,
                               store::keys::kPathLocations + own, store::keys::kRollouts},
      [this] {
        publish_worker_->Wake();
        location_worker_->Wake();
      });
}

Controller::Result ReplicaHost::Start(const v1::MachineCommand& command,
                                      const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(EngineStatus());
  UC_RETURN_IF_ERROR(AwaitOwners(command.start(), command, cancellation));
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<Controller> controller,
                      FindOrAddController(command.start(), command));
  if (controller == nullptr) return Failure("was stopped");
  return Report(*controller, controller->AwaitStart(command, cancellation));
}

Controller::Result ReplicaHost::RunJob(const v1::MachineCommand& command,
                                       const Cancellation& cancellation) {
  std::shared_ptr<Controller> controller = Find(command.run_job());
  if (controller == nullptr || controller->record().end() == v1::LocalReplica::END_UNSPECIFIED) {
    UC_RETURN_IF_ERROR(EngineStatus());
    UC_RETURN_IF_ERROR(AwaitOwners(command.run_job(), command, cancellation));
    UC_ASSIGN_OR_RETURN(controller, FindOrAddController(command.run_job(), command));
  }
  if (controller == nullptr) return Failure("was stopped before it started");
  return Report(*controller, controller->AwaitJob(cancellation));
}

Controller::Result ReplicaHost::Monitor(const v1::MachineCommand& command,
                                        const Cancellation& cancellation) {
  const std::shared_ptr<Controller> controller = Find(command.monitor());
  if (controller == nullptr) return Failure("has no container");
  return controller->Monitor(command, cancellation);
}

Controller::Result ReplicaHost::Check(const v1::MachineCommand& command,
                                      const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(EngineStatus());
  SyncGoalsFromStore();
  const std::shared_ptr<Controller> controller = Find(command.check());
  if (controller == nullptr) return Failure("has no container");
  // An undo checks the replicas that were never stopped, and reverts the rollout's edits in their
  // volumes.
  UC_RETURN_IF_ERROR(edits_.RevertIfUndoing(controller->record().replica()));
  Wake(controller);
  return Report(*controller, controller->Check(command, cancellation));
}

Controller::Result ReplicaHost::Retire(const v1::MachineCommand& command,
                                       const Cancellation& cancellation) {
  const std::shared_ptr<Controller> controller =
      Find(command.has_stop() ? command.stop() : command.remove());
  if (controller == nullptr) return v1::CommandResult();
  v1::Replica replica = controller->record().replica();
  if (command.has_remove()) LogIfError(replica.name(), edits_.RevertIfUndoing(replica));
  replica.set_life(command.generation());
  UC_RETURN_IF_ERROR(controller
                         ->SetGoal(replica, command.has_stop() ? v1::LocalReplica::GOAL_STOP
                                                               : v1::LocalReplica::GOAL_REMOVE)
                         .status());
  Wake(controller);
  Controller::Result result = controller->AwaitStopped(command, cancellation);
  if (command.has_remove() || !result.ok()) return result;
  return WithStatus(*controller, std::move(result));
}

absl::StatusOr<v1::ReadOutputResponse> ReplicaHost::ReadOutput(
    const v1::ReadOutputRequest& request) const {
  if (Find(request.replica()) == nullptr)
    return absl::NotFoundError("it has no container on that machine");
  UC_ASSIGN_OR_RETURN(const docker::ContainerInfo container,
                      engine_.InspectContainer(request.replica()));
  std::string text;
  uint64_t skip = request.offset();
  const absl::Status read = engine_.ReadOutput(request.replica(), [&](absl::string_view piece) {
    const size_t skipped = std::min<uint64_t>(skip, piece.size());
    skip -= skipped;
    absl::StrAppend(&text, piece.substr(skipped, kMaxOutputBytes - text.size()));
    return text.size() < kMaxOutputBytes ? absl::OkStatus() : absl::OutOfRangeError("enough");
  });
  const bool full = text.size() == kMaxOutputBytes;
  if (!full) UC_RETURN_IF_ERROR(read);
  // Only whole lines are returned, except that a line that fills the whole limit is sent in parts.
  if (const size_t whole = text.rfind('\n') + 1; full ? whole > 0 : container.running)
    text.resize(whole);
  v1::ReadOutputResponse response;
  response.set_offset(request.offset() + text.size());
  response.set_text(ValidUtf8(text));
  return response;
}

std::vector<ReplicaHost::LocalStatus> ReplicaHost::List() const {
  std::vector<LocalStatus> list;
  for (const std::shared_ptr<Controller>& controller : Controllers()) {
    if (!controller->removed()) list.push_back({controller->project(), controller->status()});
  }
  return list;
}

std::vector<v1::ReplicaStatus> ReplicaHost::Statuses() const {
  std::vector<v1::ReplicaStatus> statuses;
  for (LocalStatus& local : List()) statuses.push_back(std::move(local.status));
  return statuses;
}

std::vector<v1::Replica> ReplicaHost::Replicas() const {
  std::vector<v1::Replica> replicas;
  for (const std::shared_ptr<Controller>& controller : Controllers())
    replicas.push_back(controller->record().replica());
  return replicas;
}

absl::Status ReplicaHost::EngineStatus() const {
  const absl::MutexLock lock(&mutex_);
  return engine_status_;
}

absl::Status ReplicaHost::AwaitEngine(absl::Duration timeout) const {
  const absl::MutexLock lock(&mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&engine_status_, &absl::Status::ok), timeout);
  return engine_status_;
}

absl::StatusOr<std::shared_ptr<Controller>> ReplicaHost::FindOrAddController(
    const std::string& name, const v1::MachineCommand& command) {
  // This begins the replica's new generation, if it has one, and tells the other controllers which
  // containers are to stop.
  SyncGoalsFromStore();
  // The mirror is read under the lock, so a stop command either finds the controller or prevents
  // its creation.
  const absl::MutexLock lock(&mutex_);
  const v1::Replica replica =
      mirror_.Read([&](const store::ClusterView& view) { return view.replicas.Get(name); });
  if (!replica.name().empty() && IsJob(replica) != command.has_run_job()) {
    return absl::FailedPreconditionError("the command does not suit its role");
  }
  if (const auto found = controllers_.find(name); found != controllers_.end()) {
    Wake(found->second);
    return found->second;
  }
  if (!IsWanted(replica, options_.machine_id, command)) return nullptr;
  return AddController(RecordFor(replica, command));
}

absl::StatusOr<std::shared_ptr<Controller>> ReplicaHost::AddController(v1::LocalReplica record) {
  UC_ASSIGN_OR_RETURN(const v1::ContainerSpec spec, builder_.SpecOf(record.replica()));
  *record.mutable_runtime_spec() = RuntimeSpecOf(spec);
  UC_RETURN_IF_ERROR(BindToOwners(record));
  if (UsesHostNetwork(spec)) record.set_address(options_.network.subnet.At(1).ToString());
  if (spec.network_mode().empty()) {
    UC_ASSIGN_OR_RETURN(const Ipv4Address address, TakeAddress());
    record.set_address(address.ToString());
  }
  const std::string& name = record.replica().name();
  UC_RETURN_IF_ERROR(database_.Save(kLocalReplicaPrefix + name, record));
  const auto& controller = controllers_[name] =
      std::make_shared<Controller>(controller_deps_, record);
  Wake(controller);
  return controller;
}

Controller::Result ReplicaHost::Report(const Controller& controller,
                                       Controller::Result result) const {
  if (!result.ok() || (!result->failure().empty() && !result->has_pending())) return result;
  if (!result->has_pending() && !IsJob(controller.record().replica()))
    return WithStatus(controller, std::move(result));
  const absl::Status shown = status_publisher_.AwaitStatus(controller);
  // A job's result stands whether or not the store can be told.
  if (!IsJob(controller.record().replica())) UC_RETURN_IF_ERROR(shown);
  return result;
}

bool ReplicaHost::MustWait(const v1::LocalReplica& record) const {
  if (const absl::MutexLock lock(&mutex_); held_one_offs_.contains(record.replica().name()))
    return true;
  return std::ranges::any_of(Controllers(), [&](const std::shared_ptr<Controller>& controller) {
    if (controller->project() != record.replica().project() || !controller->leaving()) return false;
    const v1::LocalReplica other = controller->record();
    return other.replica().name() != record.replica().name() && Collide(record, other);
  });
}

bool ReplicaHost::ReleaseVolume(const std::string& volume) {
  using Status = v1::ReplicaStatus;
  bool stopped = true;
  for (const std::shared_ptr<Controller>& controller : Controllers()) {
    if (std::ranges::count(controller->record().volumes(), volume) == 0) continue;
    const Status::State state = controller->status().state();
    if (state == Status::STATE_STOPPED || state == Status::STATE_MISSING ||
        state == Status::STATE_COMPLETED)
      continue;
    stopped = false;
    if (EngineStatus().ok()) Wake(controller);
  }
  return stopped;
}

std::multimap<std::string, std::string> ReplicaHost::VolumeUsers() const {
  std::multimap<std::string, std::string> users;
  for (const std::shared_ptr<Controller>& controller : Controllers()) {
    if (controller->removed() || controller->status().container_id().empty()) continue;
    const v1::LocalReplica record = controller->record();
    for (const std::string& volume : record.volumes()) users.emplace(volume, controller->name());
  }
  return users;
}

std::shared_ptr<Controller> ReplicaHost::Find(const std::string& name) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = controllers_.find(name);
  return found == controllers_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Controller>> ReplicaHost::Controllers() const {
  std::vector<std::shared_ptr<Controller>> controllers;
  const absl::MutexLock lock(&mutex_);
  controllers.reserve(controllers_.size());
  for (const auto& [name, controller] : controllers_) controllers.push_back(controller);
  return controllers;
}

void ReplicaHost::Wake(const std::shared_ptr<Controller>& controller) {
  if (controller == nullptr || !controller->Wake()) return;
  reconcile_tasks_->Run(
      [controller](const Cancellation& stopping) { controller->Reconcile(stopping); });
}

absl::Duration ReplicaHost::WatchEngine(const Cancellation& stopping) {
  const absl::Time since = absl::Now();
  absl::Status status = engine_.EnsureNetwork(options_.network);
  if (status.ok()) {
    if (!EngineStatus().ok()) options_.on_engine_up();
    SetEngineStatus(status);
    for (const std::shared_ptr<Controller>& controller : Controllers()) Wake(controller);
    status = engine_.WatchContainers(
        kProjectLabel, since, kRelistInterval,
        [this](const std::string& name) { WakeWithJoiners(name); }, stopping);
    if (absl::IsDeadlineExceeded(status) || absl::IsCancelled(status)) return absl::ZeroDuration();
  }
  LogIfError("watching containers", status);
  SetEngineStatus(status);
  return kRetryDelay;
}

void ReplicaHost::SetEngineStatus(const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  engine_status_ = status;
}

void ReplicaHost::SyncGoalsFromStore() {
  struct GoalUpdate {
    std::shared_ptr<Controller> controller;
    v1::Replica replica;
    v1::LocalReplica::Goal goal;
  };
  std::vector<GoalUpdate> updates;
  for (const std::shared_ptr<Controller>& controller : Controllers()) {
    // A removal applies to the replica's current generation.
    if (!controller->one_off())
      updates.emplace_back(GoalUpdate{controller}).replica.set_life(controller->generation());
  }
  mirror_.Read([&](const store::ClusterView& view) {
    // No goal changes while the mirror is only the copy from disk, which may be older than this
    // machine's own records. A machine that was removed without a reset also keeps its containers.
    if (!view.has_synced || !view.machines.rows.contains(options_.machine_id)) updates.clear();
    // A record that cannot be read is no reason to remove the container.
    std::erase_if(updates, [&](const GoalUpdate& update) {
      return view.unreadable.contains(store::keys::kReplicas + update.controller->name());
    });
    for (GoalUpdate& update : updates) {
      const v1::Replica& stored = view.replicas.Get(update.controller->name());
      update.goal = GoalOf(stored, options_.machine_id);
      if (update.goal != v1::LocalReplica::GOAL_REMOVE) update.replica = stored;
    }
  });
  // Stops and removals go first, because a replica that is to run again must see which others are
  // to stop.
  std::ranges::stable_sort(updates, std::greater(), &GoalUpdate::goal);
  for (const GoalUpdate& update : updates) {
    const absl::StatusOr<bool> changed = update.controller->SetGoal(update.replica, update.goal);
    LogIfError(update.controller->name(), changed.status());
    if (changed.value_or(false)) Wake(update.controller);
  }
}

void ReplicaHost::ForgetRemoved() {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(controllers_, [&](const auto& entry) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // While the store wants the replica, only its controller keeps a late command from creating it
    // again.
    const auto wanted = [&](const store::ClusterView& view) {
      return GoalOf(view.replicas.Get(entry.first), options_.machine_id) !=
             v1::LocalReplica::GOAL_REMOVE;
    };
    if (!entry.second->removed() || mirror_.Read(wanted)) return false;
    const Ipv4Address address = AddressOf(*entry.second);
    released_addresses_[address] = absl::Now();
    LogIfError("forgetting a replica",
               database_.Apply({{kLocalReplicaPrefix + entry.first, std::nullopt},
                                {kReleasedPrefix + address.ToString(),
                                 ToProto(released_addresses_[address]).SerializeAsString()}}));
    return true;
  });
}

}  // namespace uc::replicas
