// Private to this folder.
#pragma once

#include "machine/daemon/member.h"
#include "machine/volumes/inventory.h"

namespace uc {

// The machines' depots: the member's own, and the others' over the mesh.
Depots ConnectToDepots(Member& member);

}  // namespace uc
