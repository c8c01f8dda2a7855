// Pairs the replicas of a joiner with those of its owners. An owner with one replica is shared by
// all of the joiner's replicas. Otherwise each replica goes with the owner's replica of its slot.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Where a joiner's replica must run, and what it joins there.
struct Pair {
  const ObservedMachine* machine = nullptr;
  std::vector<v1::Join> joins;
  // Whether the plan starts any of these owners, and whether it starts the owner of a namespace.
  bool owner_starts = false;
  bool namespace_starts = false;
  // Whether the owner of a namespace starts only after the replica that it replaces has stopped.
  bool owner_stops_first = false;
};

// The pairs of one service. Its owners must have been placed, if the plan covers them. The spec and
// the scheduler must outlive the pairing.
class Pairing {
 public:
  Pairing(const v1::ServiceSpec& spec, const Scheduler& scheduler);

  // Returns whether the service's replicas can run only where the pairs say.
  bool binds() const { return !joins_.empty(); }
  const std::map<uint32_t, Pair>& pairs() const { return pairs_; }
  const Pair* Find(uint32_t slot) const;

  // Returns why the slot has no pair, with the line to write.
  absl::Status WhyNoPair(uint32_t slot) const;
  // Fails if the two services share a namespace, and their numbers of replicas do not match.
  absl::Status CheckCounts() const;

  // Returns why the replica must be replaced in order to have its slot's owners. Empty if it has
  // them.
  std::string WhyUnpaired(const ObservedReplica& replica) const;
  // Returns why `old` must stop before its replacement starts, or an empty string.
  std::string WhyStopFirst(const ObservedReplica& old) const;

  // Returns a phrase such as "shares the network of vpn". The service must be bound.
  std::string Describe() const;

 private:
  std::vector<uint32_t> SlotsToPair(const Scheduler::PlannedReplicas& lead) const;
  void AddPair(uint32_t slot, const ObservedMachine& machine);
  absl::Status CountError(const v1::Join& join) const;

  const v1::ServiceSpec& spec_;
  const Scheduler& scheduler_;
  // The joins that bind the service, each with the owner's replicas.
  std::vector<std::pair<v1::Join, Scheduler::PlannedReplicas>> joins_;
  std::map<uint32_t, Pair> pairs_;
};

// Returns whether a new container with `joins` would be in the same network namespace as `old`, and
// so could not open the same ports.
bool JoinsSameNetwork(const v1::Replica& old, const std::vector<v1::Join>& joins);

// Returns the name of a service that shares the network of this one and stops first, if there is
// one. It may be what answers on this service's ports, so this service has to stop first too.
std::string JoinerThatStopsFirst(const v1::ServiceSpec& spec, const Scheduler& scheduler);

}  // namespace uc::plan
