#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/peers/local_peers.h"
#include "machine/cluster/store/mirror.h"
#include "testing/registry.h"

namespace uc::testing {

// Simulates the machines' part in a rollout, with containers that behave as their Image says. Like
// real machines, they start a container on a command, and stop, revive and remove it as the store
// demands.
class Machines final : public peers::LocalPeers {
 public:
  Machines(store::Mirror& mirror, const Registry& registry);

  void CreateVolume(const std::string& machine_id, const std::string& volume);

  void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) override;
  void Send(const Call& call, const v1::MachineCommand& command,
            Done<v1::CommandResult> done) override;

 private:
  struct Container {
    void Start();
    // Ends the container's start: it becomes ready, completes or fails, as its image says.
    void Settle();

    v1::Replica replica;
    Image image;
    v1::ReplicaStatus status;
    absl::Time settles_at;
    // The reason why the container is neither ready nor completed.
    std::string failure;
  };

  struct Host {
    // The pins of the images that the machine has pulled.
    std::set<std::string> images;
    std::set<std::string> volumes;
  };

  absl::StatusOr<v1::Answer> Respond(const std::string& machine_id, const v1::Query& query);
  absl::StatusOr<v1::CommandResult> Execute(const Call& call, const v1::MachineCommand& command);
  absl::StatusOr<v1::CommandResult> Fetch(const std::string& machine_id, const std::string& image);
  absl::Status Create(const std::string& name);
  absl::StatusOr<v1::CommandResult> AwaitSettled(const std::string& name,
                                                 const v1::MachineCommand& command,
                                                 const Cancellation& cancellation);
  // Brings the containers in line with the store and the clock, and publishes their statuses.
  // Returns the time at which the next container settles.
  absl::Time Reconcile();

  store::Mirror& mirror_;
  const Registry& registry_;

  absl::Mutex mutex_;
  // The hosts by machine id.
  std::map<std::string, Host> hosts_ ABSL_GUARDED_BY(mutex_);
  // The containers by replica name.
  std::map<std::string, Container> containers_ ABSL_GUARDED_BY(mutex_);

  Worker reconciler_;
  store::Mirror::Subscription subscription_;
  TaskGroup commands_;
};

}  // namespace uc::testing
