// Which machines have the data in the host paths that a service mounts.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/aim.h"

namespace uc {

// Whether one of the two mounts a host path that is, or lies within, one of the other's.
bool ShareMachinePath(const v1::ContainerSpec& a, const v1::ContainerSpec& b);

// The path as a word of a command, in quotes only if it needs them.
std::string PathAsWord(const std::string& path);

// Follows the uses of host paths while a plan is made. A path's data is where the service itself
// has used it, or else where its project has, or else wherever another project has used it or a
// machine has content there. A global service has its own paths on each machine, and is left out.
class PathAffinity {
 public:
  PathAffinity(const ClusterState& state, const Aim& aim);

  // The names of the machines that have the data of one of the spec's paths, by their ids. Empty
  // if any machine will do.
  std::map<std::string, std::string> Homes(const v1::ServiceSpec& spec,
                                           const std::string& path) const;

  // Why the machine lacks the data of one of the spec's paths, worded to follow the machine's name.
  // Empty if it lacks none.
  std::string Missing(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // The paths that services have used on the machine, and that overlap one of the spec's.
  std::set<std::string> UsedOn(const v1::ServiceSpec& spec, const std::string& machine_id) const;

  // From now on, other services see this one only where the plan puts it.
  void Release(const std::string& service) { released_.insert(service); }
  void NotePlaced(const v1::ServiceSpec& spec, const ObservedMachine& machine);

  // Once all is placed. Refuses a plan that parts two services of the project that share a path,
  // or that would have to guess between two copies of one.
  absl::Status Check() const;

 private:
  enum Stage { kPast, kRunning, kPlanned };
  struct Use : PathUse {
    Stage stage = kPast;
  };
  using Uses = std::vector<const Use*>;

  void Add(const std::string& service, const v1::ContainerSpec& container,
           const ObservedMachine& machine, Stage stage);
  // Whether its service runs there, or will, as `service` sees it.
  bool IsCurrent(const Use& use, const std::string& service) const;
  // Those that say best where the data is now.
  Uses Strongest(const Uses& uses, const std::string& service) const;
  const ObservedMachine* FindMachine(const std::string& id) const;
  // Whether the spec's own rules, and its named volumes, let it run on the machine.
  bool Admits(const v1::ServiceSpec& spec, const std::string& machine_id) const;
  // Of the machines of those uses, and of those that have content at the path, the admitted ones.
  std::map<std::string, std::string> Admitted(const Uses& uses, const v1::ServiceSpec& spec) const;
  std::map<std::string, std::string> Filled(const std::string& path,
                                            const v1::ServiceSpec& spec) const;
  // By service of the project, the names of the machines that it runs on: before or after the plan.
  std::map<std::string, std::set<std::string>> Positions(bool after) const;
  absl::Status CheckOneCopy(const v1::ServiceSpec& spec) const;

  const ClusterState& state_;
  const Aim& aim_;
  std::vector<Use> uses_;
  std::set<std::string> released_;
};

}  // namespace uc
