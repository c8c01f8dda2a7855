// How a replica falls short of a spec.
#pragma once

#include <map>
#include <string>

#include "machine/deploy/plan/aim.h"

namespace uc {

// Judges the replicas of one service.
class Flaws {
 public:
  Flaws(const Aim& aim, const ServiceAim& service) : aim_(aim), service_(service) {}

  // Whether it is one of those that an undo, or a resumed update, is there to bring into service.
  // Such a replica is used whatever its state, for the leg checks it.
  bool Belongs(const ObservedReplica& replica) const;

  // Why its container will not do. Empty if it will.
  std::string WhyReplace(const ObservedReplica& replica, const ObservedMachine& machine);

  bool RoutesDiffer(const ObservedReplica& replica) const;

 private:
  std::string ChangedSettings(const ObservedReplica& replica);

  const Aim& aim_;
  const ServiceAim& service_;
  // The names of the fields that differ, for each container spec that has been compared.
  std::map<const v1::ContainerSpec*, std::set<std::string>> differences_;
};

}  // namespace uc
