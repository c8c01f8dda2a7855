#pragma once

#include "client/replica_choice.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Finds the replicas that arguments of the form NAME[.PROJECT][/CONTAINER] mean, for the commands
// that work on containers. It holds the session and one listing that has those replicas.
struct ReplicaFinder {
  // Connects and lists the replicas. If the local Compose files have a service of `targets`, their
  // `x-context` chooses the cluster, and their project is preferred to others.
  static absl::StatusOr<ReplicaFinder> Connect(Session& session,
                                               const std::vector<std::string>& targets);

  // As FindSelector, but it also finds a service that has no replicas.
  absl::StatusOr<v1::ReplicaSelector> Select(const std::string& target) const;

  // Returns the one replica that `target` means, as ChooseReplica chooses it.
  absl::StatusOr<ReplicaEntry> Choose(const std::string& target, bool must_run) const;

  Session* session = nullptr;
  std::string local_project;
  v1::ListReplicasResponse list;
};

// Returns text such as "web/2 on m1".
std::string ReplicaOnMachine(const ReplicaEntry& entry);

}  // namespace uc::cli
