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
#include "machine/containers/replicas/keeper.h"

namespace uc {

// What the store says of this machine's containers: their statuses, which one-off containers there
// are, and that a replica that was leaving has left.
class Publication {
 public:
  using ListKeepers = std::function<std::vector<std::shared_ptr<Keeper>>()>;

  Publication(Mirror& mirror, std::string machine_id, ListKeepers keepers)
      : mirror_(mirror), machine_id_(std::move(machine_id)), keepers_(std::move(keepers)) {}

  // Writes what has changed, and returns how soon to do so again if nothing else does. One thread
  // calls it.
  absl::StatusOr<absl::Duration> Update();

  // Waits until the store shows the keeper's status. Any thread may.
  absl::Status AwaitStatus(const Keeper& keeper) const;

 private:
  absl::Status PublishStatuses();
  absl::Status PublishOneOffs();
  absl::Status DeleteLeft();
  bool MayWrite(const ClusterView& view) const;

  Mirror& mirror_;
  const std::string machine_id_;
  const ListKeepers keepers_;
  absl::Time minor_news_due_ = absl::InfiniteFuture();
  // This machine's replicas that the store has as leaving, as of `mirror_place_`.
  std::set<std::string> leaving_;
  uint64_t mirror_place_ = 0;
};

}  // namespace uc
