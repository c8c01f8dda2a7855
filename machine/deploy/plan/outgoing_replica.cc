#include "machine/deploy/plan/outgoing_replica.h"

#include <algorithm>

#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data_safety.h"
#include "resolver/joins.h"
#include "resolver/traits.h"

namespace uc::plan {

bool UsesHostPorts(const v1::ServiceSpec& spec) {
  return UsesHostNetwork(spec.container()) || std::ranges::any_of(spec.ports(), IsHostPort);
}

bool HoldsHostPortOf(const ObservedReplica& old, const v1::ServiceSpec& spec,
                     const ObservedMachine& machine) {
  if (old.replica.machine_id() != machine.id) return false;
  if (old.replica.service() == spec.name() && old.replica.role() == v1::Replica::ROLE_SERVER &&
      UsesHostNetwork(*old.container) && UsesHostPorts(spec)) {
    return true;
  }
  // The bridge would send the packets for one container to the other.
  if (old.replica.service() == spec.name() && old.replica.role() == v1::Replica::ROLE_SERVER &&
      !spec.container().mac_address().empty() &&
      old.container->mac_address() == spec.container().mac_address()) {
    return true;
  }
  for (const v1::PortSpec& held : old.replica.ports()) {
    if (!IsHostPort(held)) continue;
    if (old.replica.service() == spec.name() && UsesHostNetwork(spec.container())) return true;
    for (const v1::PortSpec& wanted : spec.ports()) {
      if (IsHostPort(wanted) && NeedSamePort(held, wanted)) return true;
    }
  }
  return false;
}

bool HoldsPortOrData(const ObservedReplica& old) {
  return UsesHostNetwork(*old.container) || JoinsNetwork(old.replica) ||
         !WritableDataOf(old).empty() || HasSlotVolume(old) ||
         std::ranges::any_of(old.replica.ports(), IsHostPort);
}

bool MayStopInBackground(const ObservedReplica& old) {
  return old.replica.role() == v1::Replica::ROLE_SERVER &&
         StopGracePeriod(*old.container) > kDefaultStopGracePeriod && !HoldsPortOrData(old);
}

bool HasEnded(const ObservedReplica& old) {
  return IsRetired(old.replica) && (old.state == v1::ReplicaStatus::STATE_STOPPED ||
                                    old.state == v1::ReplicaStatus::STATE_COMPLETED ||
                                    old.state == v1::ReplicaStatus::STATE_MISSING);
}

}  // namespace uc::plan
