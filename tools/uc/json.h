// What `--format json` prints. Scripts rely on these shapes, which docs/reference/cli.md describes:
// fields may be added, never renamed or removed. Each result is ASCII, and ends in a newline.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/config.h"
#include "client/settings.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::cli {

std::string PlanJson(const v1::Plan& plan, const std::optional<v1::Outcome>& outcome);
std::string RolloutsJson(const std::vector<v1::RolloutInfo>& rollouts);
std::string RolloutJson(const v1::GetRolloutResponse& found);
std::string ServicesJson(const v1::ListServicesResponse& list);
std::string ReplicasJson(const v1::ListReplicasResponse& list);
std::string ServiceDetailsJson(const v1::ServiceDetails& details);
std::string MachinesJson(const v1::ListMachinesResponse& list);
std::string LatencyJson(const std::vector<v1::MachineReply>& replies);
std::string MeshJson(const std::vector<v1::MachineReply>& replies);
// From each machine's text.
std::string LogsJson(const std::map<std::string, std::string>& logs);
std::string ContextsJson(const Config& config);
std::string TargetJson(const Target& target);
std::string DomainJson(const std::string& domain);
std::string VersionJson();

// "active", "cordoned", "draining" or "drained".
std::string Availability(const v1::Machine& machine);

// "up" or "down" for an active machine; else "joining", "leaving" or "evicted".
std::string MachineState(const v1::ListMachinesResponse::Entry& entry);

}  // namespace uc::cli
