// The calls of admin.proto that involve several machines. That file describes what each does.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/server/daemon/daemon.h"
#include "uc/v1/admin.pb.h"

namespace uc::daemon {

absl::StatusOr<v1::RemoveMachineResponse> RemoveMachine(Member& member,
                                                        const v1::RemoveMachineRequest& request);

absl::StatusOr<v1::RecoverResponse> Recover(Daemon& daemon, const v1::RecoverRequest& request);

absl::StatusOr<v1::Machine> Rejoin(Daemon& daemon, const v1::RejoinRequest& request);

// Marks an evicted machine as joining, so that it may have a ticket. The machine asks for a ticket
// whenever it meets this epoch.
absl::StatusOr<v1::Machine> Readmit(Member& member, const std::string& name_or_id);

}  // namespace uc::daemon
