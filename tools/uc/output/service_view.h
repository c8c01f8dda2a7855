// Services and replicas as `uc ls`, `uc ps` and `uc inspect` print them.
#pragma once

#include <string>

#include "tools/uc/output/json.h"
#include "tools/uc/output/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Returns text such as "2/3", "stopped", or "done" for a job that has completed.
std::string Readiness(const v1::ListServicesResponse::Entry& entry);

// Returns text such as "7", or "7 (rollout paused)".
std::string RevisionText(const v1::ListServicesResponse::Entry& entry);

// These two return the tables of `uc ls` and `uc ps`. However narrow the terminal, each row shows
// the version of its image before it shows the lesser columns.
std::string FormatServices(const v1::ListServicesResponse& list, const Style& style);
std::string FormatReplicas(const v1::ListReplicasResponse& list, const Style& style);

Json ServiceJson(const v1::ListServicesResponse::Entry& entry);
Json ReplicaJson(const v1::ListReplicasResponse::Entry& entry);

}  // namespace uc::cli
