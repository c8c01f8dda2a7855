// How a joiner's container depends on its owners: the containers whose namespaces or volumes it
// shares. These functions are part of the replica's policy, and do no I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/host/docker/engine.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// How long a joiner's first start waits for its owners.
inline constexpr absl::Duration kOwnerTimeout = absl::Minutes(2);

// What a joiner's round has observed of one owner.
struct Owner {
  v1::Join join;
  std::optional<docker::ContainerInfo> container;
  // Whether the owner's own controller is still trying to create and run its container.
  bool expected = false;
};
using Owners = std::vector<Owner>;

// Returns the record that `join` means, among the records of the joiner's machine, or null.
const v1::LocalReplica* FindOwner(const v1::Join& join, const v1::Replica& joiner,
                                  const std::vector<v1::LocalReplica>& records);

// Gives Owner::expected.
bool IsExpectedToRun(const v1::LocalReplica& record);

// Returns an owner that keeps the joiner's container from being created or started, or null. To be
// created it needs its owners' containers, and to be started it needs their namespaces.
const Owner* OwnerWithoutContainer(const Owners& owners);
const Owner* OwnerNotRunning(const Owners& owners);

// Says that the owner is absent, and what to do about it.
std::string DescribeAbsence(const v1::Join& join);

// These functions give the present values for the fields of LocalReplica with the same names.
std::string JoinedContainers(const Owners& owners);
std::string JoinedRuns(const Owners& owners);

// Makes the spec name the owners' containers in place of their services, and mount their volumes.
// Every owner must have a container.
void JoinOwners(const Owners& owners, v1::ContainerSpec& spec);

}  // namespace uc::replicas
