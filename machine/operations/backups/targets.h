// Decides what is backed up, and under which service's name.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "machine/cluster/store/view.h"

namespace uc::backups {

// The data that one task backs up. It holds no pointer into the view.
struct Target {
  bool dumps() const { return !options.dump().values().empty(); }

  v1::BackupOptions options;
  // The volumes, by the id of their machine. A service with a dump has one machine while it runs.
  std::map<std::string, std::set<std::string>> volumes;
};

// The project and the service, as in TaskName.
using Owner = std::pair<std::string, std::string>;

// Gives each named volume to one owner: the service that writes to it, or else one that reads it,
// or else the service that last did.
std::map<Owner, Target> FindTargets(const store::ClusterView& view);

// Returns the service's committed spec, or null.
const v1::ServiceSpec* CommittedSpec(const store::ClusterView& view, const std::string& project,
                                     const std::string& service);

// Returns the service's routed replica with the lowest slot, on the machine if one is named, or
// null.
const v1::Replica* FirstReplica(const store::ClusterView& view, const Owner& owner,
                                const std::string& machine_id = "");

}  // namespace uc::backups
