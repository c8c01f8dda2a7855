// Finds what the arguments of `uc backup` name.
#pragma once

#include "client/tasks.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Connects, and returns the project of the local files, which settles an ambiguous name.
absl::StatusOr<std::string> ConnectForBackups(Session& session, const Words& names);

// Returns the one of `known` that SERVICE[.PROJECT], a volume's name or "cluster" means.
absl::StatusOr<v1::TaskName> FindSubject(const std::vector<v1::TaskName>& known,
                                         const std::string& name, const std::string& local_project);

// Returns the owners of the snapshots.
template <typename Snapshots>
std::vector<v1::TaskName> SubjectsOf(const Snapshots& snapshots) {
  std::vector<v1::TaskName> subjects;
  subjects.reserve(snapshots.size());
  for (const auto& one : snapshots)
    subjects.push_back(MakeTaskName(v1::TaskName::KIND_BACKUP, one.project(), one.service()));
  return subjects;
}

}  // namespace uc::cli
