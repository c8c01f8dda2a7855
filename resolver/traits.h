// Properties derived from a spec, on which the planner and the machines must agree.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc {

inline constexpr absl::Duration kDefaultStopGracePeriod = absl::Seconds(10);
inline constexpr absl::Duration kDefaultHookTimeout = absl::Minutes(5);

// Returns whether the container can write data through `mount` that outlives the container.
bool HoldsData(const v1::Mount& mount);

// Returns the container's named volumes, sorted and without duplicates.
std::vector<std::string> NamedVolumes(const v1::ContainerSpec& container);

// Returns the prefix of the names of a slot's anonymous volumes. The rest of such a name has no
// dot.
std::string SlotVolumePrefix(const std::string& project, const std::string& service, uint32_t slot);

// Returns the name of the slot's anonymous volume that is mounted at `target`.
std::string SlotVolumeName(const std::string& project, const std::string& service, uint32_t slot,
                           const std::string& target);

// Returns `path` as an absolute path without ".", "..", doubled slashes or a trailing slash.
std::string CleanPath(const std::string& path);

// Returns whether `path` is `folder` or lies below it. Both must be results of CleanPath.
bool IsWithin(const std::string& path, const std::string& folder);

// Returns whether `mount` binds a host path that another machine may lack, or have different
// content in. The operating system's own paths, such as /etc/localtime, create no affinity.
bool CreatesMachineAffinity(const v1::Mount& mount);

// Returns the cleaned source of each mount that creates a machine affinity, and whether the
// container may write to it.
std::map<std::string, bool> MachinePaths(const v1::ContainerSpec& container);

bool UsesHostNetwork(const v1::ContainerSpec& container);

absl::Duration StopGracePeriod(const v1::ContainerSpec& container);

// Returns the policy by which a machine that lacks the spec's pinned image may fetch it.
v1::PullPolicy FetchPolicy(const v1::ServiceSpec& spec);

}  // namespace uc
