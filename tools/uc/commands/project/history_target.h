// Finds the project or service whose revisions `uc history`, `uc diff` and `uc rollback` mean.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/revision.pb.h"

namespace uc::cli {

// The project and service as the user typed them. Either may be empty.
struct HistoryTarget {
  std::string project;
  std::string service;
};

// Declares --project-name.
void DeclareProject(Syntax command, HistoryTarget& target);

// Connects, and returns the request that selects the target. The local Compose files supply the
// project and its `x-context`, unless the target belongs to another project.
absl::StatusOr<v1::HistoryRequest> LocateHistory(Session& session, const HistoryTarget& target);

}  // namespace uc::cli
