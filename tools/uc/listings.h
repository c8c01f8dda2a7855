// What `ls` and `ps` show, for the commands that show the same. In list_commands.cc.
#pragma once

#include <string>

#include "tools/uc/output/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Such as "2/3", "stopped" or "done".
std::string Readiness(const v1::ListServicesResponse::Entry& entry);

// Such as "7", or "7 (rollout paused)".
std::string RevisionText(const v1::ListServicesResponse::Entry& entry);

std::string FormatReplicas(const v1::ListReplicasResponse& list, const Style& style);

}  // namespace uc::cli
