// What `--format json` prints. Scripts rely on these shapes, which docs/cli.md describes: fields
// may be added, never renamed or removed. Each result is ASCII, and ends in a newline.
#pragma once

#include <optional>
#include <string>

#include "client/config.h"
#include "client/settings.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

std::string PlanJson(const v1::Plan& plan, const std::optional<v1::Outcome>& outcome);
std::string ServicesJson(const v1::ListServicesResponse& list);
std::string ReplicasJson(const v1::ListReplicasResponse& list);
std::string MachinesJson(const v1::ListMachinesResponse& list);
std::string ContextsJson(const Config& config);
std::string TargetJson(const Target& target);
std::string DomainJson(const std::string& domain);
std::string VersionJson();

// "up" or "down" for an active machine; else "joining" or "evicted".
std::string MachineState(const v1::ListMachinesResponse::Entry& entry);

}  // namespace uc::cli
