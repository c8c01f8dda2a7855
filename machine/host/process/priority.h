// Puts the work that keeps leases alive ahead of other work, so that a busy machine does not look
// dead. Without the privilege to do so, the priority stays as it is.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

namespace uc::process {

// The systemd unit allows this much with LimitNICE.
inline constexpr int kUrgentNiceness = -15;

inline void RaiseThreadPriority() { setpriority(PRIO_PROCESS, gettid(), kUrgentNiceness); }

// Raises every thread of a process group.
inline void RaiseGroupPriority(pid_t leader) { setpriority(PRIO_PGRP, leader, kUrgentNiceness); }

}  // namespace uc::process
