// Gathers the report from which `uc status` and the alerts are made.
#pragma once

#include "machine/server/daemon/member.h"
#include "uc/v1/monitor.pb.h"

namespace uc::daemon {

// Implements GetReport in monitor.proto.
v1::ClusterReport GatherReport(const Member& member);

}  // namespace uc::daemon
