// Finds the machines that have the data in the host paths that a service mounts.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Returns whether one container mounts a host path that equals, or lies within, a host path of the
// other.
bool ShareMachinePath(const v1::ContainerSpec& a, const v1::ContainerSpec& b);

// Returns the path as an argument for a shell command.
std::string QuotePathIfNeeded(const std::string& path);

// Tracks the uses of host paths while a plan is made, to keep each service with its data. A path's
// data is where the service itself has used the path; or else where its project has; or else
// wherever another project has used it, or a machine has content in it. A global service has
// separate paths on each machine, and is not tracked.
//
// The arguments of the constructor must outlive the object.
class PathAffinity {
 public:
  PathAffinity(const ClusterState& state, const DesiredState& desired);

  // Returns the machines that have the data of `path`, which the spec must mount, as pairs of id
  // and name. Empty if any machine will do.
  std::map<std::string, std::string> DataMachines(const v1::ServiceSpec& spec,
                                                  const std::string& path) const;

  // Returns which of the spec's paths has its data elsewhere, as a phrase that follows the
  // machine's name. Empty if the machine lacks no data.
  std::string WhyDataMissing(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Returns the paths that services have used on the machine, and that overlap a path of the spec.
  std::set<std::string> PathsUsedOn(const v1::ServiceSpec& spec,
                                    const std::string& machine_id) const;

  // After this call, other services see `service` only where the plan puts it, and no longer where
  // it runs now.
  void ReleaseService(const std::string& service) { released_.insert(service); }
  void RecordPlaced(const v1::ServiceSpec& spec, const ObservedMachine& machine);

  // Refuses a plan that separates two services of the project that share a path, or that would have
  // to guess between two copies of a path. Call it after all services are placed.
  absl::Status Check() const;

 private:
  // Where a use comes from: the store's record, a replica that exists now, or this plan.
  enum UseKind { kPast, kRunning, kPlanned };
  struct Use : PathUse {
    UseKind kind = kPast;
  };
  using Uses = std::vector<const Use*>;

  void Add(const std::string& service, const v1::ContainerSpec& container,
           const ObservedMachine& machine, UseKind kind);
  // Returns whether, from the point of view of `service`, the use's service runs on that machine or
  // will.
  bool IsCurrent(const Use& use, const std::string& service) const;
  // Returns the uses that best indicate where the data is now. Current uses rank first, and then
  // those by other services that write.
  Uses MostRelevant(const Uses& uses, const std::string& service) const;
  const ObservedMachine* FindMachine(const std::string& id) const;
  // Returns whether the spec's placement rules and named volumes let it run on the machine.
  bool MayRunOn(const v1::ServiceSpec& spec, const std::string& machine_id) const;
  // MachinesOfUses and MachinesWithContent return only machines that the spec may run on, as pairs
  // of id and name.
  std::map<std::string, std::string> MachinesOfUses(const Uses& uses,
                                                    const v1::ServiceSpec& spec) const;
  std::map<std::string, std::string> MachinesWithContent(const std::string& path,
                                                         const v1::ServiceSpec& spec) const;
  // Returns the names of the machines on which each service of the project uses paths, before or
  // after the plan.
  std::map<std::string, std::set<std::string>> MachinesByService(bool after) const;
  absl::Status CheckOneCopy(const v1::ServiceSpec& spec) const;

  const ClusterState& state_;
  const DesiredState& desired_;
  std::vector<Use> uses_;
  std::set<std::string> released_;
};

}  // namespace uc::plan
