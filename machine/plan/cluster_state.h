// What the planner knows: a snapshot of the cluster, as seen from one project.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "uc/v1/replica.pb.h"
#include "uc/v1/spec.pb.h"

namespace uc {

struct ObservedMachine {
  std::string id;
  std::string name;
  // Why it cannot take part now. Empty if it can.
  std::string absence;
  // Given up for lost, or being removed: nobody waits for its replicas.
  bool evicted = false;
  bool ingress = true;
  // Of every project.
  int replicas = 0;
};

struct ObservedReplica {
  v1::Replica replica;
  v1::ReplicaStatus::State state = v1::ReplicaStatus::STATE_UNKNOWN;
  // What its container was made from.
  v1::ContainerSpec container;
  // False if the rollout that made it was not committed.
  bool committed = true;
};

// A port that a service holds, or that an open rollout is about to give it.
struct Claim {
  std::string project;
  std::string service;
  v1::PortSpec port;
  // For a host port.
  std::string machine_id;
};

struct ClusterState {
  // By name.
  std::vector<ObservedMachine> machines;
  // Of every project.
  std::vector<Claim> claims;

  // The rest is of the one project.
  uint64_t revision = 0;
  // Higher than that of any rollout so far, committed or not.
  uint64_t next_revision = 1;
  std::map<std::string, v1::ServiceSpec> committed;
  // Those whose latest change is not committed.
  std::set<std::string> paused;
  // By service.
  std::map<std::string, std::vector<ObservedReplica>> replicas;
};

}  // namespace uc
