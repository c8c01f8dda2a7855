#include "machine/containers/replicas/replica_host.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/address_pool.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/replicas/container_files.h"
#include "machine/containers/replicas/data_recorder.h"
#include "proto/convert.h"
#include "proto/text.h"
#include "resolver/traits.h"

namespace uc {
namespace {

constexpr char kReleasedPrefix[] = "released/";
// Docker drops events without saying so, so every container is inspected this often.
constexpr absl::Duration kRelistInterval = absl::Minutes(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(250);
// How long a booting machine waits to learn which of its replicas were replaced while it was away.
constexpr absl::Duration kBootPatience = absl::Seconds(4);
constexpr size_t kMaxOutputBytes = 256 << 10;

Ipv4Address AddressOf(const Keeper& keeper) {
  return Ipv4Address::Parse(keeper.address()).value_or(Ipv4Address());
}

v1::LocalReplica::Goal GoalOf(const v1::Replica& stored, const std::string& machine_id) {
  if (stored.machine_id() != machine_id || stored.phase() == v1::Replica::PHASE_LEAVING)
    return v1::LocalReplica::GOAL_REMOVE;
  return stored.phase() == v1::Replica::PHASE_RETIRED ? v1::LocalReplica::GOAL_STOP
                                                      : v1::LocalReplica::GOAL_RUN;
}

v1::OrderResult Failure(const std::string& failure) {
  v1::OrderResult result;
  result.set_failure(failure);
  return result;
}

}  // namespace

ReplicaHost::ReplicaHost(Engine& engine, Database& database, Mirror& mirror, Options options)
    : engine_(engine),
      database_(database),
      mirror_(mirror),
      options_(std::move(options)),
      depot_(engine, database, mirror,
             {.stand_aside = [this](const std::string& volume) { return StandAside(volume); },
              .owns = [this](const std::string& name) { return Find(name) != nullptr; },
              .list = [this] { return VolumeUsers(); }}),
      edits_(mirror, database, depot_),
      workshop_(engine, mirror, depot_, edits_, options_.network, options_.folders),
      surroundings_{.engine = engine,
                    .database = database,
                    .workshop = workshop_,
                    .must_wait = [this](const auto& record) { return MustWait(record); },
                    .on_status =
                        [this] {
                          recorder_->Wake();
                          publisher_->Wake();
                          options_.on_status();
                        },
                    .on_sighting = options_.on_sighting},
      publication_(mirror, options_.machine_id, [this] { return Keepers(); }) {}

absl::StatusOr<std::unique_ptr<ReplicaHost>> ReplicaHost::Open(Engine& engine, Database& database,
                                                               Mirror& mirror, Options options) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  UC_ASSIGN_OR_RETURN(const auto released,
                      database.LoadAll<google::protobuf::Timestamp>(kReleasedPrefix));
  std::unique_ptr<ReplicaHost> host(new ReplicaHost(engine, database, mirror, std::move(options)));
  const absl::MutexLock lock(&host->mutex_);
  for (auto [name, record] : records) {
    // A one-off container's caller was lost when the previous daemon ended.
    if (IsOneOff(record.replica())) record.set_goal(v1::LocalReplica::GOAL_REMOVE);
    host->keepers_[name] = std::make_shared<Keeper>(host->surroundings_, record);
  }
  for (const auto& [address, time] : released) {
    host->released_[Ipv4Address::Parse(address).value_or(Ipv4Address())] = FromProto(time);
  }
  return host;
}

absl::Status ReplicaHost::RemoveContainers(Engine& engine, Database& database,
                                           const Folders& folders) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  TaskGroup stops;
  for (const auto& entry : records) {
    stops.Run([&](const Cancellation&) {
      engine.StopContainer(entry.first, StopGracePeriod(entry.second.conduct())).IgnoreError();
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
  subscription_.reset();
  own_rows_.reset();
  watcher_.reset();
  follower_.reset();
  tenders_.reset();
  publisher_.reset();
  recorder_.reset();
}

void ReplicaHost::Run() {
  recorder_.emplace(Retrying("noting where the replicas' data is", [this](const Cancellation&) {
    return RecordData(mirror_, depot_, options_.machine_id, Keepers());
  }));
  publisher_.emplace([this](const Cancellation&) {
    ForgetGone();
    const absl::StatusOr<absl::Duration> next = publication_.Update();
    LogIfError("publishing the replicas' statuses", next.status());
    return next.value_or(kRetryDelay);
  });
  tenders_.emplace();
  follower_.emplace([this](const Cancellation&) {
    FollowStore();
    return kRelistInterval;
  });
  watcher_.emplace([this, booting = true](const Cancellation& stopping) mutable {
    if (std::exchange(booting, false)) {
      mirror_.Await([](const ClusterView& view) { return view.refreshed; }, kBootPatience)
          .IgnoreError();
      FollowStore();
    }
    return WatchEngine(stopping);
  });
  subscription_.emplace(mirror_, std::vector<std::string>{keys::kReplicas}, [this] {
    follower_->Wake();
    publisher_->Wake();
    recorder_->Wake();
  });
  // A late copy of a request can put an older status back.
  const std::string own = options_.machine_id + "/";
  own_rows_.emplace(mirror_,
                    std::vector{keys::kStatuses + own, keys::kOneOffs + own, keys::kPaths + own},
                    [this] {
                      publisher_->Wake();
                      recorder_->Wake();
                    });
}

Keeper::Result ReplicaHost::Start(const v1::Order& order, const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(EngineStatus());
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<Keeper> keeper, Adopt(order.start(), order));
  if (keeper == nullptr) return Failure("was stopped");
  return Published(*keeper, keeper->AwaitStart(order, cancellation));
}

Keeper::Result ReplicaHost::RunJob(const v1::Order& order, const Cancellation& cancellation) {
  std::shared_ptr<Keeper> keeper = Find(order.run_job());
  if (keeper == nullptr || keeper->record().end() == v1::LocalReplica::END_UNSPECIFIED) {
    UC_RETURN_IF_ERROR(EngineStatus());
    UC_ASSIGN_OR_RETURN(keeper, Adopt(order.run_job(), order));
  }
  if (keeper == nullptr) return Failure("was stopped before it started");
  return Published(*keeper, keeper->AwaitJob(cancellation));
}

Keeper::Result ReplicaHost::Monitor(const v1::Order& order, const Cancellation& cancellation) {
  const std::shared_ptr<Keeper> keeper = Find(order.monitor());
  if (keeper == nullptr) return Failure("has no container");
  return keeper->Monitor(order, cancellation);
}

Keeper::Result ReplicaHost::Check(const v1::Order& order, const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(EngineStatus());
  FollowStore();
  const std::shared_ptr<Keeper> keeper = Find(order.check());
  if (keeper == nullptr) return Failure("has no container");
  // An undo checks the replicas that were never stopped, and reverts the rollout's edits in their
  // volumes.
  UC_RETURN_IF_ERROR(edits_.TakeBack(keeper->record().replica()));
  Disturb(keeper);
  return Published(*keeper, keeper->Check(order, cancellation));
}

Keeper::Result ReplicaHost::Retire(const v1::Order& order, const Cancellation& cancellation) {
  const std::shared_ptr<Keeper> keeper = Find(order.has_stop() ? order.stop() : order.remove());
  if (keeper == nullptr) return v1::OrderResult();
  v1::Replica replica = keeper->record().replica();
  if (order.has_remove()) LogIfError(replica.name(), edits_.TakeBack(replica));
  replica.set_life(order.life());
  UC_RETURN_IF_ERROR(keeper
                         ->SetGoal(replica, order.has_stop() ? v1::LocalReplica::GOAL_STOP
                                                             : v1::LocalReplica::GOAL_REMOVE)
                         .status());
  Disturb(keeper);
  return keeper->AwaitRest(order, cancellation);
}

absl::StatusOr<v1::ReadOutputResponse> ReplicaHost::ReadOutput(
    const v1::ReadOutputRequest& request) const {
  if (Find(request.replica()) == nullptr)
    return absl::NotFoundError("it has no container on that machine");
  UC_ASSIGN_OR_RETURN(const ContainerInfo container, engine_.InspectContainer(request.replica()));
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

std::vector<ReplicaHost::Local> ReplicaHost::List() const {
  std::vector<Local> list;
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    if (!keeper->gone()) list.push_back({keeper->project(), keeper->status()});
  }
  return list;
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

absl::StatusOr<std::shared_ptr<Keeper>> ReplicaHost::Adopt(const std::string& name,
                                                           const v1::Order& order) {
  // This begins the replica's new generation, if it has one, and tells the other controllers which
  // containers are to stop.
  FollowStore();
  // The mirror is read under the lock, so a stop command either finds the controller or prevents
  // its creation.
  const absl::MutexLock lock(&mutex_);
  v1::LocalReplica record;
  v1::Replica& replica = *record.mutable_replica();
  replica = mirror_.Read([&](const ClusterView& view) { return view.replicas.Get(name); });
  if (!replica.name().empty() && IsJob(replica) != order.has_run_job()) {
    return absl::FailedPreconditionError("the order does not suit its role");
  }
  if (const auto found = keepers_.find(name); found != keepers_.end()) {
    Disturb(found->second);
    return found->second;
  }
  if (GoalOf(replica, options_.machine_id) != v1::LocalReplica::GOAL_RUN ||
      replica.life() != order.life())
    return nullptr;

  if (IsJob(replica) && order.has_duration()) *record.mutable_time_limit() = order.duration();
  // Nobody waits for the result, so nobody would hear that the replica had been given up.
  if (order.no_wait()) replica.set_keep_trying(true);
  if (replica.suspended()) record.mutable_suspension()->mutable_stop_at();
  return AddKeeper(std::move(record));
}

absl::StatusOr<std::shared_ptr<Keeper>> ReplicaHost::AddKeeper(v1::LocalReplica record) {
  UC_ASSIGN_OR_RETURN(const v1::ContainerSpec spec, workshop_.SpecOf(record.replica()));
  record.set_goal(v1::LocalReplica::GOAL_RUN);
  record.set_unstarted(true);
  *record.mutable_conduct() = ConductOf(spec);
  if (UsesHostNetwork(spec)) record.set_address(options_.network.subnet.At(1).ToString());
  if (spec.network_mode().empty()) {
    std::set<Ipv4Address> used;
    for (const auto& [other, keeper] : keepers_) used.insert(AddressOf(*keeper));
    UC_ASSIGN_OR_RETURN(const Ipv4Address address,
                        PickAddress(options_.network.subnet, used, released_, absl::Now()));
    record.set_address(address.ToString());
  }
  const std::string& name = record.replica().name();
  UC_RETURN_IF_ERROR(database_.Save(kLocalReplicaPrefix + name, record));
  const auto& keeper = keepers_[name] = std::make_shared<Keeper>(surroundings_, record);
  Disturb(keeper);
  return keeper;
}

Keeper::Result ReplicaHost::Published(const Keeper& keeper, Keeper::Result result) const {
  if (!result.ok() || !result->failure().empty()) return result;
  // Other machines route and plan by the published status, so it must be there before the next
  // step.
  const absl::Status shown = publication_.AwaitStatus(keeper);
  // A job's result stands whether or not the store can be told.
  if (!IsJob(keeper.record().replica())) UC_RETURN_IF_ERROR(shown);
  return result;
}

bool ReplicaHost::MustWait(const v1::LocalReplica& record) const {
  if (const absl::MutexLock lock(&mutex_); held_.contains(record.replica().name())) return true;
  return std::ranges::any_of(Keepers(), [&](const std::shared_ptr<Keeper>& keeper) {
    if (keeper->project() != record.replica().project() || !keeper->leaving()) return false;
    const v1::LocalReplica other = keeper->record();
    return other.replica().name() != record.replica().name() && Collide(record, other);
  });
}

bool ReplicaHost::StandAside(const std::string& volume) {
  using Status = v1::ReplicaStatus;
  bool stopped = true;
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    if (std::ranges::count(keeper->record().volumes(), volume) == 0) continue;
    const Status::State state = keeper->status().state();
    if (state == Status::STATE_STOPPED || state == Status::STATE_MISSING ||
        state == Status::STATE_COMPLETED)
      continue;
    stopped = false;
    if (EngineStatus().ok()) Disturb(keeper);
  }
  return stopped;
}

std::multimap<std::string, std::string> ReplicaHost::VolumeUsers() const {
  std::multimap<std::string, std::string> users;
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    if (keeper->gone() || keeper->status().container_id().empty()) continue;
    const v1::LocalReplica record = keeper->record();
    for (const std::string& volume : record.volumes()) users.emplace(volume, keeper->name());
  }
  return users;
}

std::shared_ptr<Keeper> ReplicaHost::Find(const std::string& name) const {
  const absl::MutexLock lock(&mutex_);
  const auto found = keepers_.find(name);
  return found == keepers_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Keeper>> ReplicaHost::Keepers() const {
  std::vector<std::shared_ptr<Keeper>> keepers;
  const absl::MutexLock lock(&mutex_);
  keepers.reserve(keepers_.size());
  for (const auto& [name, keeper] : keepers_) keepers.push_back(keeper);
  return keepers;
}

void ReplicaHost::Disturb(const std::shared_ptr<Keeper>& keeper) {
  if (keeper == nullptr || !keeper->Disturb()) return;
  tenders_->Run([keeper](const Cancellation& stopping) { keeper->Tend(stopping); });
}

absl::Duration ReplicaHost::WatchEngine(const Cancellation& stopping) {
  const absl::Time since = absl::Now();
  absl::Status status = engine_.EnsureNetwork(options_.network);
  if (status.ok()) {
    if (!EngineStatus().ok()) options_.on_engine_up();
    SetEngineStatus(status);
    for (const std::shared_ptr<Keeper>& keeper : Keepers()) Disturb(keeper);
    status = engine_.WatchContainers(
        kProjectLabel, since, kRelistInterval,
        [this](const std::string& name) { Disturb(Find(name)); }, stopping);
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

void ReplicaHost::FollowStore() {
  struct Wish {
    std::shared_ptr<Keeper> keeper;
    v1::Replica replica;
    v1::LocalReplica::Goal goal;
  };
  std::vector<Wish> wishes;
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    // A removal applies to the replica's current generation.
    if (!keeper->one_off()) wishes.emplace_back(Wish{keeper}).replica.set_life(keeper->life());
  }
  mirror_.Read([&](const ClusterView& view) {
    // No goal changes while the mirror is only the copy from disk, which may be older than this
    // machine's own records. A machine that was removed without a reset also keeps its containers.
    if (!view.refreshed || !view.machines.rows.contains(options_.machine_id)) wishes.clear();
    // A record that cannot be read is no reason to remove the container.
    std::erase_if(wishes, [&](const Wish& wish) {
      return view.unreadable.contains(keys::kReplicas + wish.keeper->name());
    });
    for (Wish& wish : wishes) {
      const v1::Replica& stored = view.replicas.Get(wish.keeper->name());
      wish.goal = GoalOf(stored, options_.machine_id);
      if (wish.goal != v1::LocalReplica::GOAL_REMOVE) wish.replica = stored;
    }
  });
  // Stops and removals go first, because a replica that is to run again must see which others are
  // to stop.
  std::ranges::stable_sort(wishes, std::greater(), &Wish::goal);
  for (const Wish& wish : wishes) {
    const absl::StatusOr<bool> changed = wish.keeper->SetGoal(wish.replica, wish.goal);
    LogIfError(wish.keeper->name(), changed.status());
    if (changed.value_or(false)) Disturb(wish.keeper);
  }
}

void ReplicaHost::ForgetGone() {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(keepers_, [&](const auto& entry) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // While the store wants the replica, only its controller keeps a late command from creating it
    // again.
    const auto wanted = [&](const ClusterView& view) {
      return GoalOf(view.replicas.Get(entry.first), options_.machine_id) !=
             v1::LocalReplica::GOAL_REMOVE;
    };
    if (!entry.second->gone() || mirror_.Read(wanted)) return false;
    const Ipv4Address address = AddressOf(*entry.second);
    released_[address] = absl::Now();
    LogIfError("forgetting a replica",
               database_.Apply({{kLocalReplicaPrefix + entry.first, std::nullopt},
                                {kReleasedPrefix + address.ToString(),
                                 ToProto(released_[address]).SerializeAsString()}}));
    return true;
  });
}

}  // namespace uc
