#include "machine/containers/replicas/publication.h"

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr absl::Duration kPublishTimeout = absl::Seconds(10);
// Each write costs every machine, so a change that nothing acts on waits this long to share a write
// with others.
constexpr absl::Duration kMinorNewsDelay = absl::Seconds(2);

// Returns whether the statuses differ in more than the details that `uc ps` asks the machine for
// anyway.
bool IsMajorNews(v1::ReplicaStatus stored, const v1::ReplicaStatus& status) {
  if (stored.state() == v1::ReplicaStatus::STATE_STARTING) {
    stored.set_container_id(status.container_id());
    if (status.has_started_at()) *stored.mutable_started_at() = status.started_at();
  }
  return stored.SerializeAsString() != status.SerializeAsString();
}

}  // namespace

absl::StatusOr<absl::Duration> Publication::Update() {
  UC_RETURN_IF_ERROR(PublishStatuses());
  UC_RETURN_IF_ERROR(PublishOneOffs());
  UC_RETURN_IF_ERROR(DeleteLeft());
  return minor_news_due_ - absl::Now();
}

absl::Status Publication::AwaitStatus(const Keeper& keeper) const {
  const std::string id = keys::StatusId(keeper.record().replica());
  return mirror_.Await(
      [&](const ClusterView& view) {
        const v1::ReplicaStatus status = keeper.status();
        const v1::ReplicaStatus& stored = view.statuses.Get(id);
        if (keeper.gone()) return true;
        if (status.state() == v1::ReplicaStatus::STATE_STARTING)
          return !IsMajorNews(stored, status);
        return stored.state() == status.state() && stored.container_id() == status.container_id();
      },
      kPublishTimeout);
}

// A write that is skipped needs no retry, because a mirror wakes its subscribers when it
// reconnects.
bool Publication::MayWrite(const ClusterView& view) const {
  return view.connected && view.machines.rows.contains(machine_id_);
}

absl::Status Publication::PublishStatuses() {
  const std::string prefix = machine_id_ + "/";
  std::map<std::string, v1::ReplicaStatus> wanted;
  for (const std::shared_ptr<Keeper>& keeper : keepers_()) {
    if (!keeper->gone()) wanted[prefix + keeper->name()] = keeper->status();
  }

  Transaction transaction;
  bool major = false;
  mirror_.Read([&](const ClusterView& view) {
    if (!MayWrite(view)) return;
    for (const auto& [id, row] : view.statuses.Under(prefix)) {
      if (wanted.contains(id)) continue;
      transaction.deletes.push_back({keys::kStatuses + id});
      major = true;
    }
    for (const auto& [id, status] : wanted) {
      if (status.state() != v1::ReplicaStatus::STATE_UNKNOWN &&
          status.SerializeAsString() != view.statuses.Get(id).SerializeAsString()) {
        transaction.puts.push_back(mirror_.codec().Put(keys::kStatuses + id, status));
        major = major || IsMajorNews(view.statuses.Get(id), status);
      }
    }
  });
  const absl::Time due = std::exchange(minor_news_due_, absl::InfiniteFuture());
  if (transaction.puts.empty() && transaction.deletes.empty()) return absl::OkStatus();
  if (!major && absl::Now() < due) {
    minor_news_due_ = std::min(due, absl::Now() + kMinorNewsDelay);
    return absl::OkStatus();
  }
  return mirror_.Commit(transaction);
}

absl::Status Publication::PublishOneOffs() {
  std::map<std::string, v1::Replica> wanted;
  for (const std::shared_ptr<Keeper>& keeper : keepers_()) {
    if (!keeper->one_off() || keeper->gone()) continue;
    v1::Replica replica = keeper->record().replica();
    // A one-off container only borrows the slot's volumes, and does not occupy the slot.
    replica.clear_slot();
    wanted.emplace(keys::StatusId(replica), replica);
  }
  Transaction transaction;
  mirror_.Read([&](const ClusterView& view) {
    if (!MayWrite(view)) return;
    for (const auto& [id, row] : view.one_offs.Under(machine_id_ + "/")) {
      if (wanted.erase(id) == 0) transaction.deletes.push_back({keys::kOneOffs + id});
    }
    for (const auto& [id, replica] : wanted)
      transaction.puts.push_back(mirror_.codec().Put(keys::kOneOffs + id, replica));
  });
  if (transaction.puts.empty() && transaction.deletes.empty()) return absl::OkStatus();
  return mirror_.Commit(transaction);
}

absl::Status Publication::DeleteLeft() {
  // The store revision of each leaving replica's record, by the replica's name.
  std::map<std::string, int64_t> left;
  mirror_.ReadChanges(mirror_place_, [&](const ClusterView& view, const ChangedKeys& changed) {
    if (changed) {
      for (absl::string_view key : *changed) {
        if (absl::ConsumePrefix(&key, keys::kReplicas)) leaving_.emplace(key);
      }
    } else {
      for (const auto& [name, row] : view.replicas.rows) leaving_.insert(name);
    }
    std::erase_if(leaving_, [&](const std::string& name) {
      const v1::Replica& replica = view.replicas.Get(name);
      return replica.phase() != v1::Replica::PHASE_LEAVING || replica.machine_id() != machine_id_;
    });
    if (!view.connected) return;
    for (const std::string& name : leaving_) left[name] = view.replicas.ModRevision(name);
  });
  // The controllers are listed after the mirror is read, because a replica that is leaving there
  // gets no new controller.
  for (const std::shared_ptr<Keeper>& keeper : keepers_()) left.erase(keeper->name());
  Transaction transaction;
  for (const auto& [name, revision] : left) {
    transaction.guards.push_back(
        {keys::kReplicas + name, Transaction::Guard::kChangedAt, revision});
    transaction.deletes.push_back({keys::kReplicas + name});
  }
  return left.empty() ? absl::OkStatus() : mirror_.Commit(transaction);
}

}  // namespace uc
