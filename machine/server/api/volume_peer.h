// Gives the services access to the volumes of all machines. The header is private to this folder.
#pragma once

#include "machine/operations/storage/inventory.h"
#include "machine/server/daemon/member.h"

namespace uc::api {

// Returns a function that performs a task on any machine's VolumeManager: directly on this machine,
// and over the mesh on the others. The member must outlive the result.
storage::VolumeTaskRunner ConnectToVolumeManagers(daemon::Member& member);

// Calls MoveVolume with the member's own dependencies.
absl::Status MoveVolumeAsMember(daemon::Member& member, const v1::MoveVolumeRequest& request,
                                const std::function<void(const v1::MoveEvent&)>& send,
                                const std::function<bool()>& gone);

}  // namespace uc::api
