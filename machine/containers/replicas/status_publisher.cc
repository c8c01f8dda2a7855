#include "machine/containers/replicas/status_publisher.h"

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace uc::replicas {
namespace {

constexpr absl::Duration kPublishTimeout = absl::Seconds(10);
// A change that nothing acts on waits this long to share a write with others.
constexpr absl::Duration kMinorChangeDelay = absl::Seconds(2);

// Returns whether the statuses differ in more than the details that `uc ps` asks the machine for
// anyway.
bool IsMajorChange(v1::ReplicaStatus stored, const v1::ReplicaStatus& status) {
  if (stored.state() == v1::ReplicaStatus::STATE_STARTING) {
    stored.set_container_id(status.container_id());
    if (status.has_started_at()) *stored.mutable_started_at() = status.started_at();
  }
  return stored.SerializeAsString() != status.SerializeAsString();
}

// Returns whether the change of a status is one that the leader of a rollout will write. `status`
// is null if the container is gone.
bool IsLeftToLeader(const store::ClusterView& view, const std::string& id, const std::string& name,
                    const v1::ReplicaStatus* status) {
  const v1::ReplicaStatus* stored = view.statuses.Find(id);
  if (stored == nullptr || view.OpenRollout(name.substr(0, name.find('.'))) == nullptr ||
      view.one_offs.rows.contains(id))
    return false;
  const v1::Replica* replica = view.replicas.Find(name);
  if (replica == nullptr) return true;
  if (status == nullptr || replica->role() != v1::Replica::ROLE_SERVER) return false;
  if (replica->phase() == v1::Replica::PHASE_RETIRED) return stored->address() == status->address();
  if (replica->phase() != v1::Replica::PHASE_STARTING ||
      stored->state() != v1::ReplicaStatus::STATE_STARTING)
    return false;
  v1::ReplicaStatus expected = *stored;
  if (status->state() == v1::ReplicaStatus::STATE_RUNNING) expected.set_state(status->state());
  expected.set_container_id(status->container_id());
  if (status->has_started_at()) *expected.mutable_started_at() = status->started_at();
  *expected.mutable_idle_ports() = status->idle_ports();
  expected.set_serves(status->serves());
  return expected.SerializeAsString() == status->SerializeAsString();
}

}  // namespace

absl::StatusOr<absl::Duration> StatusPublisher::Update() {
  UC_RETURN_IF_ERROR(PublishStatuses());
  UC_RETURN_IF_ERROR(PublishOneOffs());
  UC_RETURN_IF_ERROR(DeleteRemovedReplicas());
  return minor_changes_due_ - absl::Now();
}

absl::Status StatusPublisher::AwaitStatus(const Controller& controller) const {
  const std::string id = store::keys::StatusId(controller.record().replica());
  return mirror_.Await(
      [&](const store::ClusterView& view) {
        const v1::ReplicaStatus status = controller.status();
        const v1::ReplicaStatus& stored = view.statuses.Get(id);
        if (controller.removed() || IsLeftToLeader(view, id, controller.name(), &status))
          return true;
        if (status.state() == v1::ReplicaStatus::STATE_STARTING)
          return !IsMajorChange(stored, status);
        return stored.state() == status.state() && stored.container_id() == status.container_id();
      },
      kPublishTimeout);
}

// A write that is skipped needs no retry, because a mirror wakes its subscribers when it
// reconnects.
bool StatusPublisher::MayWrite(const store::ClusterView& view) const {
  return view.connected && view.machines.rows.contains(machine_id_);
}

absl::Status StatusPublisher::PublishStatuses() {
  const std::string prefix = machine_id_ + "/";
  std::map<std::string, v1::ReplicaStatus> wanted;
  for (const std::shared_ptr<Controller>& controller : list_controllers_()) {
    if (!controller->removed()) wanted[prefix + controller->name()] = controller->status();
  }

  store::Transaction transaction;
  bool major = false;
  mirror_.Read([&](const store::ClusterView& view) {
    if (!MayWrite(view)) return;
    for (const auto& [id, row] : view.statuses.Under(prefix)) {
      if (wanted.contains(id) || IsLeftToLeader(view, id, row.value.name(), nullptr)) continue;
      transaction.deletes.push_back({store::keys::kStatuses + id});
      major = true;
    }
    for (const auto& [id, status] : wanted) {
      if (status.state() != v1::ReplicaStatus::STATE_UNKNOWN &&
          status.SerializeAsString() != view.statuses.Get(id).SerializeAsString() &&
          !IsLeftToLeader(view, id, status.name(), &status)) {
        const store::Key key = store::keys::kStatuses + id;
        // The leader may be writing a later status.
        transaction.guards.push_back(
            {key, store::Transaction::Guard::kChangedAt, view.ModRevision(key)});
        transaction.puts.push_back(mirror_.codec().Put(key, status));
        major = major || IsMajorChange(view.statuses.Get(id), status);
      }
    }
  });
  const absl::Time due = std::exchange(minor_changes_due_, absl::InfiniteFuture());
  if (transaction.puts.empty() && transaction.deletes.empty()) return absl::OkStatus();
  if (!major && absl::Now() < due) {
    minor_changes_due_ = std::min(due, absl::Now() + kMinorChangeDelay);
    return absl::OkStatus();
  }
  // The write that has made a guard fail wakes the caller again.
  const absl::Status written = mirror_.Commit(std::move(transaction));
  return absl::IsAborted(written) ? mirror_.Sync() : written;
}

absl::Status StatusPublisher::PublishOneOffs() {
  std::map<std::string, v1::Replica> wanted;
  for (const std::shared_ptr<Controller>& controller : list_controllers_()) {
    if (!controller->one_off() || controller->removed()) continue;
    v1::Replica replica = controller->record().replica();
    // A one-off container only borrows the slot's volumes, and does not occupy the slot.
    replica.clear_slot();
    wanted.emplace(store::keys::StatusId(replica), replica);
  }
  store::Transaction transaction;
  mirror_.Read([&](const store::ClusterView& view) {
    if (!MayWrite(view)) return;
    for (const auto& [id, row] : view.one_offs.Under(machine_id_ + "/")) {
      if (wanted.erase(id) == 0) transaction.deletes.push_back({store::keys::kOneOffs + id});
    }
    for (const auto& [id, replica] : wanted)
      transaction.puts.push_back(mirror_.codec().Put(store::keys::kOneOffs + id, replica));
  });
  if (transaction.puts.empty() && transaction.deletes.empty()) return absl::OkStatus();
  return mirror_.Commit(transaction);
}

absl::Status StatusPublisher::DeleteRemovedReplicas() {
  // The store revision of each leaving replica's record, by the replica's name.
  std::map<std::string, int64_t> left;
  mirror_.ReadChanges(mirror_position_, [&](const store::ClusterView& view,
                                            const store::ChangedKeys& changed) {
    if (changed) {
      for (absl::string_view key : *changed) {
        if (absl::ConsumePrefix(&key, store::keys::kReplicas)) leaving_.emplace(key);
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
  for (const std::shared_ptr<Controller>& controller : list_controllers_())
    left.erase(controller->name());
  store::Transaction transaction;
  for (const auto& [name, revision] : left) {
    transaction.guards.push_back(
        {store::keys::kReplicas + name, store::Transaction::Guard::kChangedAt, revision});
    transaction.deletes.push_back({store::keys::kReplicas + name});
  }
  return left.empty() ? absl::OkStatus() : mirror_.Commit(transaction);
}

}  // namespace uc::replicas
