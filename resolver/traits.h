// What follows from a spec, for the planner and the machines alike.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc {

inline constexpr absl::Duration kDefaultStopGracePeriod = absl::Seconds(10);
inline constexpr absl::Duration kDefaultHookTimeout = absl::Minutes(5);

// Whether the container can change through it what outlives the container.
bool HoldsData(const v1::Mount& mount);

// Its named volumes, each once, in order of name.
std::vector<std::string> NamedVolumes(const v1::ContainerSpec& container);

// How the names of a slot's anonymous volumes begin. The rest has no dot.
std::string SlotVolumePrefix(const std::string& project, const std::string& service, uint32_t slot);

// The name of the slot's anonymous volume at `target`.
std::string SlotVolumeName(const std::string& project, const std::string& service, uint32_t slot,
                           const std::string& target);

// The absolute path with no ".", "..", doubled slash or last slash.
std::string CleanPath(const std::string& path);

// Whether `path` is `folder` or lies below it. Both must be clean.
bool IsWithin(const std::string& path, const std::string& folder);

// Whether it mounts a path of the machine that another machine may lack, or have other content in.
// That leaves out the operating system's own paths, such as /etc/localtime.
bool TiesToMachine(const v1::Mount& mount);

// The clean sources of those mounts, each with whether the container may write to it.
std::map<std::string, bool> MachinePaths(const v1::ContainerSpec& container);

bool UsesHostNetwork(const v1::ContainerSpec& container);

absl::Duration StopGracePeriod(const v1::ContainerSpec& container);

// How a machine that lacks the spec's pinned image may get it.
v1::PullPolicy FetchPolicy(const v1::ServiceSpec& spec);

}  // namespace uc
