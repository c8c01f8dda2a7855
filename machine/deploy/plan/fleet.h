// Which machines can take a replica, as a plan fills them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/path_affinity.h"
#include "uc/v1/machine.pb.h"

namespace uc {

// A machine's /24 has this many addresses for containers. An old replica keeps its address until
// the commit, so a replacement needs a second one.
inline constexpr int kMaxReplicasPerMachine = 253;

// They point into one vector that is in order of name, and so are in that order too.
using Machines = std::vector<const ObservedMachine*>;

// Each service that is placed sees the load, the host ports and the volumes of those before it.
// What a service reserves and will no longer need is free from the start.
// Reasons are worded to follow a machine's name.
class Fleet {
 public:
  // `claims` are those that will stand.
  Fleet(const ClusterState& state, const Aim& aim, const std::vector<Claim>& claims);

  const ClusterState& state() const { return state_; }
  const Aim& aim() const { return aim_; }
  const PathAffinity& paths() const { return paths_; }

  // For a machine that has been removed, one that stands for all such.
  const ObservedMachine& MachineOf(const ObservedReplica& replica) const;
  const ObservedMachine& MachineWithId(const std::string& id) const;
  // Numbers the state's machines, and that one, from zero to below `size()`.
  size_t IndexOf(const ObservedMachine& machine) const {
    return &machine == &removed_ ? state_.machines.size() : &machine - state_.machines.data();
  }
  size_t size() const { return tallies_.size(); }

  // Those that the spec's own rules admit. An error if that is none, or it names an unknown one.
  absl::StatusOr<Machines> Allowed(const v1::ServiceSpec& spec) const;

  // Why no replica can be started there. Empty if one can.
  std::string Obstacle(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // The same, for a volume or a host path whose data is elsewhere.
  std::string MissingData(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Whether a cordon keeps a new replica off the machine. One whose data is there may still go.
  bool Shuns(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Whether the machine is one where the spec meets the other users of its host paths and of its
  // new volumes, or to which they could follow it.
  bool SuitsSharers(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;

  // Containers there, counting those that this plan starts.
  int Load(const ObservedMachine& machine) const { return tallies_.at(IndexOf(machine)).load; }

  // Frees what the service's replicas reserve, before they are placed again.
  void Release(const std::string& service);
  void NoteKept(const v1::ServiceSpec& spec, const ObservedMachine& machine);
  void NoteStarted(const v1::ServiceSpec& spec, const ObservedMachine& machine);

 private:
  struct Tally {
    int load = 0;
    Amount reserved;
  };

  std::string TakenPort(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;
  std::string Shortage(const v1::ServiceSpec& spec, const ObservedMachine& machine) const;
  void Reserve(Amount amount, const ObservedMachine& machine, int times);
  // The part of its reservation that the replica gives up, wherever its successor goes.
  Amount Surplus(const ObservedReplica& replica) const;
  // The aim's services that share a host path or a new volume with this one, directly or not.
  const std::vector<const v1::ServiceSpec*>& Sharers(const v1::ServiceSpec& spec) const;

  const ClusterState& state_;
  const Aim& aim_;
  const ObservedMachine removed_ = {
      .name = "its old machine", .absence = "removed", .evicted = true};
  std::map<std::string, const ObservedMachine*> machines_;
  // By machine id, or under "" for the ingress's.
  std::multimap<std::string, Claim> claims_;
  // By IndexOf.
  std::vector<Tally> tallies_;
  VolumeHolders volumes_;
  PathAffinity paths_;
  // By service, the machines that this plan has put it on so far.
  std::map<std::string, std::set<const ObservedMachine*>> placed_;
  // What Sharers has returned, by service.
  mutable std::map<std::string, std::vector<const v1::ServiceSpec*>> sharers_;
};

// Why the spec's own rules keep it off the machine. Empty if they do not.
std::string Exclusion(const v1::Placement& placement, const ObservedMachine& machine);
std::string Exclusion(const v1::Placement& placement, const v1::Machine& machine);

}  // namespace uc
