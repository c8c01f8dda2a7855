// Finds and describes volumes, for the `uc volume` commands.
#pragma once

#include "client/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

using VolumeList = std::vector<v1::VolumeInfo>;

// Returns the volumes called `names` on `machines`; an empty list of either selects all. A name
// that no machine has is NotFound, unless `optional` is set. With `remembered`, the result also has
// the host paths and deleted volumes whose locations the cluster still stores.
absl::StatusOr<VolumeList> FindVolumes(Session& session, const Words& machines, const Words& names,
                                       bool optional = false, bool remembered = false);

// Returns text such as "data on m1".
std::string VolumeLabel(const v1::VolumeInfo& info);

Json VolumeJson(const v1::VolumeInfo& info);

// Declares the argument VOLUME, and --machine for one machine.
void DeclareVolumeName(Syntax command, v1::VolumeName& name);

}  // namespace uc::cli
