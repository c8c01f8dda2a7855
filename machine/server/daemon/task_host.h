// Connects the tasks and the backups to the rest of the daemon. The member must outlive each
// result.
#pragma once

#include "machine/operations/backups/backup_host.h"
#include "machine/operations/tasks/runner.h"
#include "machine/operations/tasks/scheduler.h"
#include "machine/server/daemon/member.h"
#include "uc/v1/admin.pb.h"

namespace uc::daemon {

// Implements GetBackup in admin.proto.
absl::StatusOr<v1::GetBackupResponse> TakeBackup(const Member& member);

backups::Host BackupHostOf(Member& member);
tasks::Runner::Executor ExecutorOf(Member& member);

// Returns a placer that asks the machines once for each project.
tasks::Placer MakeJobPlacer(Member& member);

}  // namespace uc::daemon
