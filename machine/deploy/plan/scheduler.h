// The scheduler, which decides whether a machine can take a replica.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/path_affinity.h"
#include "machine/deploy/plan/ties.h"
#include "uc/v1/machine.pb.h"

namespace uc::plan {

// A machine's /24 has this many addresses for containers. A retired replica gives its address up
// when another needs it, so one spare address is enough for any number of replacements.
inline constexpr int kMaxReplicasPerMachine = 253;

// A list of machines. The pointers point into ClusterState::machines, which is sorted by name, so
// the order of the pointers is also the order of the names.
using Machines = std::vector<const ObservedMachine*>;

// Tracks what each machine has left while one plan places its services, and says whether a replica
// fits on a machine. Each service sees the load, host ports and volumes of the services placed
// before it. A reservation that a service will no longer need is free from the start.
//
// Each Why… method returns a phrase that follows a machine's name, such as "is unavailable", or an
// empty string if nothing is wrong. The state and the desired state must outlive the scheduler. Not
// thread-safe.
class Scheduler {
 public:
  // `claims` are the claims that will hold after the commit, as from ClaimsAfterCommit.
  Scheduler(const ClusterState& state, const DesiredState& desired,
            const std::vector<Claim>& claims);

  const ClusterState& state() const { return state_; }
  const DesiredState& desired() const { return desired_; }
  const PathAffinity& paths() const { return paths_; }
  const Ties& ties() const { return ties_; }

  // MachineOf and MachineWithId return one shared placeholder for any machine that was removed.
  const ObservedMachine& MachineOf(const ObservedReplica& replica) const;
  const ObservedMachine& MachineWithId(const std::string& id) const;
  // Returns a dense index below `size()` for a machine of the state, or for the placeholder.
  size_t IndexOf(const ObservedMachine& machine) const {
    return &machine == &removed_machine_ ? state_.machines.size()
                                         : &machine - state_.machines.data();
  }
  size_t size() const { return usage_.size(); }

  // Returns the machines that the spec's placement rules allow. Fails if the rules allow no
  // machine, or name an unknown one.
  absl::StatusOr<Machines> AllowedMachines(const v1::ServiceSpec& spec) const;

  // Returns why no replica of the spec can start on the machine.
  std::string WhyCannotStart(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Returns which of the spec's volumes or host paths has its data on another machine. Services
  // that are joined already go together, so the data of each counts for all.
  std::string WhyDataMissing(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Returns whether a cordon keeps a new replica off the machine. A cordon does not keep a replica
  // away from its data.
  bool CordonBlocks(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Returns whether a replica on this machine would be together with the other users of its host
  // paths and new volumes: those services are on the machine already, or could be placed there.
  bool KeepsSharedDataTogether(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Returns the number of containers on the machine, including those that this plan starts.
  int Load(const ObservedMachine& machine) const { return usage_.at(IndexOf(machine)).load; }
  // Returns what the machine's replicas will reserve once the plan so far has been carried out.
  const ResourceAmount& Reserved(const ObservedMachine& machine) const {
    return usage_.at(IndexOf(machine)).reserved;
  }

  // Returns the machines that this plan has put the service on so far.
  const std::set<const ObservedMachine*>& PlacedOn(const std::string& service) const;

  // A replica that a service has once the plan has been carried out.
  struct PlannedReplica {
    // Empty for a job, because a service that has joined one is not bound to any one run.
    std::string name;
    const ObservedMachine* machine = nullptr;
    // Whether the plan starts the replica, and whether it stops the slot's old replica first.
    bool starts = false;
    bool stops_first = false;
  };
  using PlannedReplicas = std::map<uint32_t, PlannedReplica>;
  // Returns the service's replicas by slot: as RecordPlan was told, or else as they are now.
  PlannedReplicas ReplicasAfter(const std::string& service) const;
  void RecordPlan(const ServicePlan& service);

  // Frees what the service's replicas reserve. Call it before the service is placed.
  void ReleaseService(const std::string& service);
  // RecordKept and RecordStarted account for a replica that the plan keeps or starts on a machine.
  // `in_place` says that the replica replaces one on the same machine.
  void RecordKept(const v1::ServiceSpec& spec, const ObservedMachine& machine);
  void RecordStarted(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                     bool in_place = false);

 private:
  struct Usage {
    int load = 0;
    ResourceAmount reserved;
    // The addresses that the machine needs at once, and whether a spare one is among them.
    int addresses = 0;
    bool has_spare_address = false;
  };

  std::string WhyOwnDataMissing(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;
  std::string WhyPortTaken(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;
  std::string WhyResourcesShort(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;
  // Adds `amount` to the machine's reservations, `times` times. A negative `times` frees it.
  void Reserve(ResourceAmount amount, const ObservedMachine& machine, int times);
  // Returns the part of the replica's reservation that its replacement will not need on that
  // machine.
  ResourceAmount FreedReservation(const ObservedReplica& replica) const;
  // Returns the other desired services that share a host path or a new volume with this service,
  // directly or through further services.
  const std::vector<const v1::ServiceSpec*>& ServicesSharingData(const v1::ServiceSpec& spec) const;

  const ClusterState& state_;
  const DesiredState& desired_;
  const ObservedMachine removed_machine_ = {
      .name = "its old machine", .unavailable_reason = "removed", .evicted = true};
  std::unordered_map<std::string, const ObservedMachine*> machines_;
  // The claims by machine id. The ingress's claims, which apply to every machine, are under "".
  std::multimap<std::string, Claim> claims_;
  // The usage of each machine, indexed by IndexOf.
  std::vector<Usage> usage_;
  // The observed volumes, and those that this plan has created so far.
  VolumeHolders volumes_;
  PathAffinity paths_;
  const Ties ties_;
  std::map<std::string, PlannedReplicas> planned_;
  // For each service, the machines that this plan has put it on so far.
  std::map<std::string, std::set<const ObservedMachine*>> placed_;
  // A cache of the results of ServicesSharingData, by service.
  mutable std::map<std::string, std::vector<const v1::ServiceSpec*>> sharing_cache_;
};

// Returns whether the placement's list of machines has this one, by its name or its id.
bool IsListed(const v1::Placement& placement, const ObservedMachine& machine);

// Returns why the placement rules keep a service off the machine, as a phrase that follows the
// machine's name. Empty if the rules allow the machine.
std::string WhyExcluded(const v1::Placement& placement, const ObservedMachine& machine);
std::string WhyExcluded(const v1::Placement& placement, const v1::Machine& machine);

}  // namespace uc::plan
