// Private to this folder.
#pragma once

#include "machine/operations/storage/inventory.h"
#include "machine/server/daemon/member.h"

namespace uc {

// The machines' depots: the member's own, and the others' over the mesh.
Depots ConnectToDepots(Member& member);

// MoveVolume, with the member's own surroundings.
absl::Status MoveVolumeAs(Member& member, const v1::MoveVolumeRequest& request,
                          const std::function<void(const v1::MoveEvent&)>& send,
                          const std::function<bool()>& gone);

}  // namespace uc
