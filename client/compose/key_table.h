#pragma once

#include "client/compose/load/key.h"

namespace uc::compose {

// Returns the root of the key table, which describes a whole Compose file.
const Key& RootKey();

}  // namespace uc::compose
