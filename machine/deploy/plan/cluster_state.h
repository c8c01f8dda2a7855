// The planner's input: the observed state of the cluster, as seen from the project being planned.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "uc/v1/replica.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc::plan {

// An amount of CPU and memory.
struct ResourceAmount {
  int64_t nano_cpus = 0;
  int64_t memory_bytes = 0;
};

// A machine of the cluster, with what the planner needs to decide whether a replica fits there.
struct ObservedMachine {
  bool available() const { return unavailable_reason.empty(); }
  // Returns whether the machine takes replicas that could as well go elsewhere.
  bool schedulable() const { return available() && !evicted && !cordoned; }
  // Returns the label's value, or an empty string if the machine lacks the label.
  std::string Label(const std::string& key) const {
    return labels.contains(key) ? labels.at(key) : "";
  }

  std::string id;
  std::string name;
  // Why the machine cannot take part in a rollout now. Empty if the machine is available.
  std::string unavailable_reason;
  // The machine is given up for lost, or is being removed, so no plan waits for its replicas.
  bool evicted = false;
  // A cordoned machine takes no replica that another machine can take.
  bool cordoned = false;
  bool spot = false;
  bool ingress = true;
  // The number of replicas on the machine, over all projects.
  int replicas = 0;
  std::string platform;
  std::map<std::string, std::string> labels;
  // The machine's CPU and memory. An unknown amount is zero.
  ResourceAmount capacity;
  // What the replicas of all projects reserve on the machine. Retired replicas do not count.
  ResourceAmount reserved;
  // The host paths that the project mounts and that have content on this machine.
  std::set<std::string> filled_paths;
  // The project's container names that other containers have on this machine.
  std::set<std::string> taken_names;
};

// A replica of the project. It combines the store's record, the spec that the container was made
// from, and the status that the machine reports.
struct ObservedReplica {
  v1::Replica replica;
  v1::ReplicaStatus::State state = v1::ReplicaStatus::STATE_UNKNOWN;
  // The spec that the container was made from. Replicas of one spec share this object.
  std::shared_ptr<const v1::ContainerSpec> container;
  // False if the rollout that created the replica was not committed.
  bool committed = true;
  // False only if the container has never run, and no longer can.
  bool may_have_run = true;
  // The volumes that the container may write to, as its machine last reported them.
  std::set<std::string> writable_volumes;
  // The settings of the spec that `replica.snippet_revision` names.
  std::string caddyfile;
  v1::HttpOptions http;
  v1::ServiceSpec::EndpointMode endpoint_mode = v1::ServiceSpec::ENDPOINT_MODE_VIP;
  // The user has stopped the replica, with `uc stop`.
  bool suspended = false;
  // Whether the container has exited 0 for good, as its machine last reported.
  bool completed = false;
  // See the fields of ReplicaStatus with these names.
  bool serves = false;
  uint32_t restarts = 0;
  std::set<uint32_t> idle_ports;
};

// A port or site that a service holds, or that an open rollout is about to give to the service.
struct Claim {
  std::string project;
  std::string service;
  v1::PortSpec port;
  // The machine on which a host port is held. Empty for a port of the ingress.
  std::string machine_id;
};

// Maps a volume's name to the machines that hold the volume, each as a pair of id and name. A
// machine that has been removed stays here until the user removes its volume.
using VolumeHolders = std::map<std::string, std::map<std::string, std::string>>;

// A record that a service of any project mounts, or has mounted, a host path on a machine.
struct PathUse {
  std::string path;
  std::string machine_id;
  // The machine's name. As in VolumeHolders, the machine may have been removed.
  std::string machine;
  std::string project;
  std::string service;
  bool writable = false;
  // The machine says that the path is missing or an empty folder.
  bool empty = false;
};

// Everything that the planner knows about the cluster and about one project. It is a plain value,
// which rollout::Observe builds from the store and from the machines' replies.
struct ClusterState {
  // All machines, sorted by name.
  std::vector<ObservedMachine> machines;
  // The claims of all projects.
  std::vector<Claim> claims;
  VolumeHolders volumes;
  // Each project's Deployment.origin, which identifies the files that it was deployed from.
  std::map<std::string, std::string> origins;
  // Whether certificates come from an ACME directory.
  bool acme = false;

  // The fields from here to `last_seen_on` describe only the project being planned.
  //
  // The project's committed revision.
  uint64_t revision = 0;
  // The number for a new rollout. It is higher than that of any earlier rollout, committed or not.
  uint64_t next_revision = 1;
  // The committed spec of each service.
  std::map<std::string, v1::ServiceSpec> committed;
  // The revision under which the store keeps each committed spec.
  std::map<std::string, uint64_t> spec_revisions;
  // The services whose latest change is neither committed nor undone.
  std::set<std::string> unsettled_services;
  // The committed services that the next rollout gives their first address.
  std::set<std::string> unaddressed_services;
  // Whether the project's latest rollout has yet to end.
  bool rollout_open = false;
  // Whether the project's latest rollout is paused, and waits for the user.
  bool rollout_paused = false;
  // The replicas of each service.
  std::map<std::string, std::vector<ObservedReplica>> replicas;
  // For each service, the ids of the machines that were running one of its containers when they
  // last reported. Containers whose replicas have been removed since then count too.
  std::map<std::string, std::set<std::string>> last_seen_on;

  // The uses of host paths, over all projects.
  std::vector<PathUse> paths;
  // The volumes, over all projects, that a machine is known to have had and now reports missing.
  VolumeHolders vanished_volumes;
};

// Returns the service's committed spec, or null if the service is not committed.
const v1::ServiceSpec* CommittedSpec(const ClusterState& state, const std::string& service);

const std::vector<ObservedReplica>& ReplicasOf(const ClusterState& state,
                                               const std::string& service);

// Returns whether the replica has been told to stop. Its container may still be running.
bool IsRetired(const v1::Replica& replica);

}  // namespace uc::plan
