// The layout of a staging volume, and how much may be written to one. Only this component may
// include this header.
#pragma once

#include <string>

#include "machine/containers/volumes/tree.h"

namespace uc::volumes {

// The content's folder in a staging volume. It gets the second name only once it is complete and on
// the disk.
inline constexpr char kPartialFolder[] = "/partial";
inline constexpr char kCompleteFolder[] = "/whole";

std::string NewStagingName();

// Limits the rules to the folder's free space, because a full disk would stop the store and every
// database on the machine.
UnpackRules LimitToFreeSpace(UnpackRules rules, const std::string& folder);

}  // namespace uc::volumes
