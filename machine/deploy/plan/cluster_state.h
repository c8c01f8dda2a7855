// What the planner knows: a snapshot of the cluster, as seen from one project.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "uc/v1/replica.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

struct Amount {
  int64_t nano_cpus = 0;
  int64_t memory_bytes = 0;
};

struct ObservedMachine {
  std::string id;
  std::string name;
  // Why it cannot take part now. Empty if it can.
  std::string absence;
  // Given up for lost, or being removed: nobody waits for its replicas.
  bool evicted = false;
  // It takes no replica that another machine can.
  bool cordoned = false;
  bool spot = false;
  bool ingress = true;
  // Of every project.
  int replicas = 0;
  std::string platform;
  std::map<std::string, std::string> labels;
  // Zero where it is not known.
  Amount capacity;
  // By the replicas of every project that have not been retired.
  Amount reserved;
  // Of the paths that the project mounts, those that have content here.
  std::set<std::string> filled_paths;
};

struct ObservedReplica {
  v1::Replica replica;
  v1::ReplicaStatus::State state = v1::ReplicaStatus::STATE_UNKNOWN;
  // What its container was made from. Replicas of one spec share it.
  std::shared_ptr<const v1::ContainerSpec> container;
  // False if the rollout that made it was not committed.
  bool committed = true;
  // False only if its container has never run, and no longer can.
  bool may_have_run = true;
  // As its machine last said.
  std::set<std::string> writable_volumes;
  // The snippet that serves it.
  std::string caddyfile;
  // It is stopped on purpose.
  bool suspended = false;
};

// A port that a service holds, or that an open rollout is about to give it.
struct Claim {
  std::string project;
  std::string service;
  v1::PortSpec port;
  // For a host port.
  std::string machine_id;
};

// For each volume, the machines that hold it: their names by their ids. A machine that has been
// removed stays here until its volume is forgotten.
using VolumeHolders = std::map<std::string, std::map<std::string, std::string>>;

// A service of any project mounts, or has mounted, a path of a machine.
struct PathUse {
  std::string path;
  std::string machine_id;
  // The machine's name, as in VolumeHolders.
  std::string machine;
  std::string project;
  std::string service;
  bool writable = false;
  // The machine says that the path is missing or an empty folder.
  bool empty = false;
};

struct ClusterState {
  // By name.
  std::vector<ObservedMachine> machines;
  // Of every project.
  std::vector<Claim> claims;
  VolumeHolders volumes;
  // Deployment.origin, by project.
  std::map<std::string, std::string> origins;
  // Whether certificates come from an ACME directory.
  bool acme = false;

  // The rest is of the one project.
  uint64_t revision = 0;
  // Higher than that of any rollout so far, committed or not.
  uint64_t next_revision = 1;
  std::map<std::string, v1::ServiceSpec> committed;
  // The revision under which each of those is kept.
  std::map<std::string, uint64_t> committed_at;
  // Those whose latest change is neither committed nor undone.
  std::set<std::string> paused;
  // Whether its latest rollout has yet to end, or is paused.
  bool under_way = false;
  bool awaits_answer = false;
  // By service.
  std::map<std::string, std::vector<ObservedReplica>> replicas;
  // By service, the machines on which a container of it ran when they last reported: their ids.
  // That includes containers whose replicas have been removed since.
  std::map<std::string, std::set<std::string>> last_seen_on;

  // These two are of every project.
  std::vector<PathUse> paths;
  // The volumes that a machine is known to have had, and now says that it lacks.
  VolumeHolders vanished;
};

// Null if the service is not committed.
const v1::ServiceSpec* CommittedSpec(const ClusterState& state, const std::string& service);

const std::vector<ObservedReplica>& ReplicasOf(const ClusterState& state,
                                               const std::string& service);

// Whether it has been told to stop, whether or not it has.
bool IsRetired(const v1::Replica& replica);

}  // namespace uc
