// What follows from a spec, for the planner and the machines alike.
#pragma once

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

bool UsesHostNetwork(const v1::ContainerSpec& container);

absl::Duration StopGracePeriod(const v1::ContainerSpec& container);

}  // namespace uc
