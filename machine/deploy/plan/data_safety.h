// The data that outlives a container, in volumes and host paths, and the checks that keep a plan
// from losing or corrupting that data.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Returns the names of the volumes and the host paths that the container may write to. Sockets and
// the operating system's own paths do not count. For a replica, the volumes that its machine
// reports count too.
std::set<std::string> WritableDataOf(const v1::ContainerSpec& container);
std::set<std::string> WritableDataOf(const ObservedReplica& replica);

// Returns the first name that is in both sets. Empty if there is none.
std::string FirstSharedData(const std::set<std::string>& a, const std::set<std::string>& b);

// Returns whether the mount is a writable anonymous volume.
bool IsAnonymous(const v1::Mount& mount);

// Returns whether the replica has a slot volume: an anonymous volume, or one that its image
// declares. Such a volume belongs to the slot, and passes to the replica's replacement.
bool HasSlotVolume(const ObservedReplica& replica);

// Returns the slot volumes of one slot of the service, whether or not the slot has a replica now.
std::vector<std::string> SlotVolumes(const VolumeHolders& volumes, const std::string& project,
                                     const std::string& service, uint32_t slot);

// Returns the slot volumes of every slot, except those at whose targets the spec now mounts
// something else.
std::map<uint32_t, std::vector<std::string>> SlotVolumesInUse(const VolumeHolders& volumes,
                                                              const std::string& project,
                                                              const v1::ServiceSpec& spec);

// Takes machines as pairs of id and name, and returns their names, as in "m1 and m2".
std::string JoinMachineNames(const std::map<std::string, std::string>& machines);

// Refuses a deployment that would start on an empty volume while its data probably lies under
// another name, or that would give a volume a second writer by accident.
absl::Status CheckVolumes(const v1::Deployment& deployment, const DesiredState& desired,
                          const std::set<std::string>& orphans, const ClusterState& observed);

// Refuses to start a container on a new, empty volume in place of one that was deleted outside uc.
absl::Status CheckNoneVanished(const std::string& project, const ServicePlan& service,
                               const ClusterState& observed);

// Returns a volume or path on which the service's plan would start the old image after an
// uncommitted image has used it. Empty if there is none.
std::string DataAtRisk(const ServicePlan& service, const ClusterState& observed);

}  // namespace uc::plan
