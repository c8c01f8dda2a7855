#include "machine/replicas/replica_host.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/images/images.h"
#include "machine/replicas/address_pool.h"
#include "machine/replicas/container_config.h"
#include "proto/convert.h"

namespace uc {
namespace {

constexpr char kReleasedPrefix[] = "released/";
// Docker drops events without saying so, so every container is looked at this often.
constexpr absl::Duration kRelistInterval = absl::Minutes(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(250);
// How long a booting machine waits to learn which of its replicas were replaced while it was away.
constexpr absl::Duration kBootPatience = absl::Seconds(4);
constexpr absl::Duration kPublishTimeout = absl::Seconds(10);

Ipv4Address AddressOf(const v1::LocalReplica& record) {
  return Ipv4Address::Parse(record.address()).value_or(Ipv4Address());
}

v1::LocalReplica::Goal GoalIn(const ClusterView& view, const std::string& name,
                              const std::string& machine_id) {
  const v1::Replica* replica = view.replicas.Find(name);
  if (replica == nullptr || replica->machine_id() != machine_id)
    return v1::LocalReplica::GOAL_REMOVE;
  return replica->phase() == v1::Replica::PHASE_RETIRED ? v1::LocalReplica::GOAL_STOP
                                                        : v1::LocalReplica::GOAL_RUN;
}

}  // namespace

ReplicaHost::ReplicaHost(Engine& engine, Database& database, Mirror& mirror, Options options)
    : engine_(engine),
      database_(database),
      mirror_(mirror),
      options_(std::move(options)),
      surroundings_{.engine = engine,
                    .database = database,
                    .create = [this](const auto& record) { return CreateContainer(record); },
                    .on_status =
                        [this] {
                          publisher_->Wake();
                          options_.on_status();
                        }} {}

absl::StatusOr<std::unique_ptr<ReplicaHost>> ReplicaHost::Open(Engine& engine, Database& database,
                                                               Mirror& mirror, Options options) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  UC_ASSIGN_OR_RETURN(const auto released,
                      database.LoadAll<google::protobuf::Timestamp>(kReleasedPrefix));
  std::unique_ptr<ReplicaHost> host(new ReplicaHost(engine, database, mirror, std::move(options)));
  const absl::MutexLock lock(&host->mutex_);
  for (const auto& [name, record] : records) {
    host->keepers_[name] = std::make_shared<Keeper>(host->surroundings_, record);
  }
  for (const auto& [address, time] : released) {
    host->released_[Ipv4Address::Parse(address).value_or(Ipv4Address())] = FromProto(time);
  }
  return host;
}

absl::Status ReplicaHost::RemoveContainers(Engine& engine, Database& database) {
  UC_ASSIGN_OR_RETURN(const auto records, database.LoadAll<v1::LocalReplica>(kLocalReplicaPrefix));
  TaskGroup stops;
  for (const auto& entry : records) {
    stops.Run([&](const Cancellation&) { engine.StopContainer(entry.first).IgnoreError(); });
  }
  stops.Wait();
  for (const auto& [name, record] : records) {
    if (absl::Status removed = engine.RemoveContainer(name); !absl::IsNotFound(removed)) {
      UC_RETURN_IF_ERROR(removed);
    }
    UC_RETURN_IF_ERROR(database.Delete(kLocalReplicaPrefix + name));
  }
  return absl::OkStatus();
}

void ReplicaHost::Halt() {
  subscription_.reset();
  watcher_.reset();
  follower_.reset();
  tenders_.reset();
  publisher_.reset();
}

void ReplicaHost::Run() {
  publisher_.emplace([this](const Cancellation&) {
    ForgetGone();
    const absl::Status status = PublishStatuses();
    LogIfError("publishing the replicas' statuses", status);
    return status.ok() ? absl::InfiniteDuration() : kRetryDelay;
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
  });
}

absl::StatusOr<v1::OrderResult> ReplicaHost::Start(const std::string& name,
                                                   const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(EngineStatus());
  UC_ASSIGN_OR_RETURN(const std::shared_ptr<Keeper> keeper, Adopt(name));
  Disturb(keeper);
  UC_ASSIGN_OR_RETURN(v1::OrderResult result, keeper->AwaitReady(cancellation));
  if (!result.failure().empty()) return result;
  // Other machines route by the published status, so it must be there before the next step.
  const std::string id = keys::StatusId(keeper->record().replica());
  UC_RETURN_IF_ERROR(mirror_.Await(
      [&](const ClusterView& view) {
        return view.statuses.Get(id).state() == keeper->status().state();
      },
      kPublishTimeout));
  return result;
}

absl::StatusOr<v1::OrderResult> ReplicaHost::Monitor(const std::string& name,
                                                     const Cancellation& cancellation) {
  const std::shared_ptr<Keeper> keeper = Find(name);
  if (keeper == nullptr) return absl::NotFoundError("it has no container on that machine");
  return keeper->Monitor(cancellation);
}

absl::Status ReplicaHost::Retire(const std::string& name, v1::LocalReplica::Goal goal,
                                 const Cancellation& cancellation) {
  const std::shared_ptr<Keeper> keeper = Find(name);
  if (keeper == nullptr) return absl::OkStatus();
  UC_RETURN_IF_ERROR(keeper->SetGoal(goal));
  Disturb(keeper);
  return keeper->AwaitGoal(cancellation);
}

std::vector<ReplicaHost::Local> ReplicaHost::List() const {
  std::vector<Local> list;
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    if (!keeper->gone()) list.push_back({keeper->record().replica().project(), keeper->status()});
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

absl::StatusOr<std::shared_ptr<Keeper>> ReplicaHost::Adopt(const std::string& name) {
  v1::LocalReplica record;
  record.set_goal(v1::LocalReplica::GOAL_RUN);
  *record.mutable_replica() =
      mirror_.Read([&](const ClusterView& view) { return view.replicas.Get(name); });
  if (record.replica().machine_id() != options_.machine_id) {
    return absl::FailedPreconditionError("the store does not place it on that machine");
  }

  const absl::MutexLock lock(&mutex_);
  if (const auto found = keepers_.find(name); found != keepers_.end()) return found->second;
  std::set<Ipv4Address> used;
  for (const auto& [other, keeper] : keepers_) used.insert(AddressOf(keeper->record()));
  UC_ASSIGN_OR_RETURN(const Ipv4Address address,
                      PickAddress(options_.network.subnet, used, released_, absl::Now()));
  record.set_address(address.ToString());
  UC_RETURN_IF_ERROR(database_.Save(kLocalReplicaPrefix + name, record));
  return keepers_[name] = std::make_shared<Keeper>(surroundings_, record);
}

absl::Status ReplicaHost::CreateContainer(const v1::LocalReplica& record) const {
  const v1::Replica& replica = record.replica();
  v1::ContainerSpec spec = mirror_.Read([&](const ClusterView& view) {
    return view.specs.Get(keys::SpecId(replica.project(), replica.revision(), replica.service()))
        .container();
  });
  if (spec.image().empty()) return absl::UnavailableError("its spec has not reached this machine");
  UC_ASSIGN_OR_RETURN(const LocalImage image, FindImage(engine_, spec.image()));
  spec.set_image(image.name);
  UC_ASSIGN_OR_RETURN(const ContainerConfig config,
                      MakeContainerConfig(record, spec, options_.network, HostAddresses()));
  const absl::Status created = engine_.CreateContainer(config);
  // The engine was still creating it for this daemon's last life.
  return absl::IsAlreadyExists(created) ? absl::UnavailableError(created.message()) : created;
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
  for (const std::shared_ptr<Keeper>& keeper : Keepers()) {
    const v1::LocalReplica record = keeper->record();
    const v1::LocalReplica::Goal goal = mirror_.Read([&](const ClusterView& view) {
      // The copy on disk may be older than this machine's own records; and a machine that was
      // removed without a reset keeps its containers.
      return view.refreshed && view.machines.rows.contains(options_.machine_id)
                 ? GoalIn(view, record.replica().name(), options_.machine_id)
                 : record.goal();
    });
    if (goal <= record.goal()) continue;
    LogIfError(record.replica().name(), keeper->SetGoal(goal));
    Disturb(keeper);
  }
}

void ReplicaHost::ForgetGone() {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(keepers_, [&](const auto& entry) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!entry.second->gone()) return false;
    const Ipv4Address address = AddressOf(entry.second->record());
    released_[address] = absl::Now();
    LogIfError("noting a free address",
               database_.Save(kReleasedPrefix + address.ToString(), ToProto(released_[address])));
    return true;
  });
}

absl::Status ReplicaHost::PublishStatuses() {
  const std::string prefix = options_.machine_id + "/";
  std::map<std::string, v1::ReplicaStatus> wanted;
  for (Local& local : List()) wanted[prefix + local.status.name()] = std::move(local.status);

  Transaction transaction;
  mirror_.Read([&](const ClusterView& view) {
    // The subscription tells when it is connected again.
    if (!view.connected || !view.machines.rows.contains(options_.machine_id)) return;
    for (const auto& [id, row] : view.statuses.Under(prefix)) {
      if (!wanted.contains(id)) transaction.deletes.push_back({keys::kStatuses + id});
    }
    for (const auto& [id, status] : wanted) {
      if (status.state() != v1::ReplicaStatus::STATE_UNKNOWN &&
          status.SerializeAsString() != view.statuses.Get(id).SerializeAsString()) {
        transaction.puts.push_back(mirror_.codec().Put(keys::kStatuses + id, status));
      }
    }
  });
  if (transaction.puts.empty() && transaction.deletes.empty()) return absl::OkStatus();
  return mirror_.Commit(transaction);
}

}  // namespace uc
