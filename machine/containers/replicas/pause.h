#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/subprocess.h"
#include "machine/containers/replicas/replica_host.h"

namespace uc::replicas {

// Halts the containers that write to some volumes, for as long as it exists. They keep their routes
// and connections, so their callers only wait. Not thread-safe.
//
// `docker pause` would mark a container unhealthy until its next check, and would outlast a daemon
// that dies. So the cgroup is frozen directly, and a small process thaws it if the daemon cannot.
class Pause {
 public:
  static absl::StatusOr<std::unique_ptr<Pause>> Begin(ReplicaHost& host,
                                                      std::set<std::string> volumes,
                                                      absl::Duration limit);
  // Returns the containers, running or not, that may write to the volumes, by name.
  static absl::StatusOr<std::map<std::string, docker::ContainerInfo>> WritersOf(
      const ReplicaHost& host, const std::set<std::string>& volumes);

  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

  // Fails if a container has been able to write since Begin.
  absl::Status CheckUnbroken() const;

 private:
  struct Frozen {
    std::shared_ptr<Controller> controller;
    // The guard thaws the container when this pipe closes, or when its time is up.
    Fd guard_input;
    Child guard;
  };

  Pause(ReplicaHost& host, std::set<std::string> volumes)
      : host_(host), volumes_(std::move(volumes)) {}

  absl::Status Freeze(const std::string& name, const docker::ContainerInfo& container,
                      absl::Duration limit);

  ReplicaHost& host_;
  const std::set<std::string> volumes_;
  const absl::Time began_ = absl::Now();
  std::list<Frozen> frozen_;
};

}  // namespace uc::replicas
