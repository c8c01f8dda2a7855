// Protects the services' volumes and network from `docker system prune`.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/docker/engine.h"

namespace uc::replicas {

// The names of the volumes that belong to deployed services, on whichever machine they are.
struct DeployedVolumes {
  // Returns the volumes of all committed services, and of the given machine's replicas.
  static DeployedVolumes In(const store::ClusterView& view, const std::string& machine_id);

  bool Contains(const std::string& volume) const;
  bool operator==(const DeployedVolumes&) const = default;

  std::set<std::string> named;
  // The prefixes PROJECT.SERVICE. with which the names of the services' anonymous volumes start.
  std::set<std::string> prefixes;
};

// Keeps an administrator's `docker system prune` from harming this machine's services. It has the
// engine protect their volumes, and creates their network again as soon as that is removed. It
// works on its own threads, which also run the callbacks, until it is destroyed.
class PruneGuard {
 public:
  struct Options {
    std::string machine_id;
    docker::NetworkConfig network;
    // Returns the volumes that the machine's own containers write to. The machine knows them
    // without the store.
    std::function<std::set<std::string>()> volumes_in_use;
    std::function<void()> on_network_created;
  };

  PruneGuard(docker::Engine& engine, store::Mirror& mirror, Options options);

 private:
  absl::Duration ProtectVolumes(const Cancellation& stopping);
  absl::Status Protect() const;
  absl::Duration WatchAnchor(const Cancellation& stopping);
  absl::Duration WatchNetwork(const Cancellation& stopping);

  docker::Engine& engine_;
  store::Mirror& mirror_;
  const Options options_;

  // The inputs of the last pass of `protector_`. Only that worker uses them.
  DeployedVolumes deployed_;
  std::set<std::string> in_use_;
  // Whether the volumes that the engine protects may differ from those inputs.
  std::atomic<bool> stale_ = true;

  Worker protector_;
  Worker anchor_watcher_;
  Worker network_watcher_;
  store::Mirror::Subscription changes_;
};

}  // namespace uc::replicas
