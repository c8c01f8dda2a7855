// How the commands that work on containers find them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/replica_choice.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

// The replicas of the cluster that some NAME[.PROJECT][/CONTAINER] are meant for.
struct Nearby {
  // Connects. The Compose files here count if they have a service of `targets`: their `x-context`
  // chooses the cluster, and their project goes before others that have such a service.
  static absl::StatusOr<Nearby> Find(Session& session, const std::vector<std::string>& targets);

  // As FindSelector, and it knows a service that has no replicas.
  absl::StatusOr<v1::ReplicaSelector> Select(const std::string& target) const;

  Client* client = nullptr;
  const Cancellation* cancellation = nullptr;
  std::string home;
  v1::ListReplicasResponse list;
};

}  // namespace uc::cli
