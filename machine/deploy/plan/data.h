// What containers write that outlives them, and the rules that keep it safe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/deploy/plan/aim.h"

namespace uc {

// The names of the volumes, and the machine's paths, that it may write to. A socket is no data,
// and nor is a path of the operating system.
std::set<std::string> DataOf(const v1::ContainerSpec& container);
std::set<std::string> DataOf(const ObservedReplica& replica);

// The first that both have. Empty if there is none.
std::string SharedData(const std::set<std::string>& a, const std::set<std::string>& b);

bool IsAnonymous(const v1::Mount& mount);

// Whether it has a volume that belongs to its slot: an anonymous one, or one of its image's.
bool HasSlotVolume(const ObservedReplica& replica);

// The volumes that a slot of the service has had, whether or not it has a replica now.
std::vector<std::string> SlotVolumes(const VolumeHolders& volumes, const std::string& project,
                                     const std::string& service, uint32_t slot);

// The same for every slot, less the volumes at whose targets the spec now mounts something else.
std::map<uint32_t, std::vector<std::string>> SlotVolumesInUse(const VolumeHolders& volumes,
                                                              const std::string& project,
                                                              const v1::ServiceSpec& spec);

// "m1 and m2".
std::string HolderNames(const VolumeHolders& volumes, const std::string& volume);

// Refuses a deployment that would start on an empty volume where its data probably lies under
// another name, or that would give a volume a second writer by accident.
absl::Status CheckVolumes(const v1::Deployment& desired, const Aim& aim,
                          const std::set<std::string>& orphans, const ClusterState& observed);

// Refuses to start a container on a new volume in place of one that was deleted without uc.
absl::Status CheckNoneVanished(const std::string& project, const ServiceMoves& service,
                               const ClusterState& observed);

// The data on which undoing `service` would start its old image after another image has had it.
// Empty if there is none.
std::string DataAtRisk(const ServiceMoves& service, const ClusterState& observed);

}  // namespace uc
