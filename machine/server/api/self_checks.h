#pragma once

#include <string>

#include "machine/host/init/watchdog.h"
#include "machine/server/daemon/daemon.h"

namespace uc::api {

// Makes the heartbeat depend on the daemon's answering at `socket`, and on its main locks. None of
// the checks waits for the store, another machine or a Member that is starting. The daemon must
// outlive the heartbeat.
void AddSelfChecks(daemon::Daemon& daemon, const std::string& socket, init::Heartbeat& heartbeat);

}  // namespace uc::api
