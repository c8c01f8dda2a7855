#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/controller.h"

namespace uc::replicas {

// Publishes the state of this machine's containers to the store. It writes their statuses, lists
// the one-off containers, and deletes the record of a leaving replica once its container is gone.
// It has no thread of its own.
//
// While a rollout is open, the changes that its commands bring about are left to its leader, which
// gets them in the replies and writes them with its next step.
class StatusPublisher {
 public:
  using ListControllers = std::function<std::vector<std::shared_ptr<Controller>>()>;

  StatusPublisher(store::Mirror& mirror, std::string machine_id, ListControllers controllers)
      : mirror_(mirror),
        machine_id_(std::move(machine_id)),
        list_controllers_(std::move(controllers)) {}

  // Writes what has changed, and returns how soon to call it again if nothing else changes. Only
  // one thread may call it.
  absl::StatusOr<absl::Duration> Update();

  // Waits until the store shows as much of the controller's status as others act on. Any thread may
  // call it.
  absl::Status AwaitStatus(const Controller& controller) const;

 private:
  absl::Status PublishStatuses();
  absl::Status PublishOneOffs();
  absl::Status DeleteRemovedReplicas();
  bool MayWrite(const store::ClusterView& view) const;

  store::Mirror& mirror_;
  const std::string machine_id_;
  const ListControllers list_controllers_;
  absl::Time minor_changes_due_ = absl::InfiniteFuture();
  // The replicas of this machine that the store shows as leaving, as of `mirror_position_`.
  std::set<std::string> leaving_;
  uint64_t mirror_position_ = 0;
};

}  // namespace uc::replicas
