// Derives the cluster's tasks from the committed specs and the settings of the backups.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"

namespace uc::tasks {

struct Definition {
  v1::TaskName name;
  std::vector<v1::Schedule> schedules;
  absl::Duration timeout;
  // The ids of the machines on each of which the task runs. If there are none, each run is placed.
  std::set<std::string> machines;
  // Whether a run waits for the one before it.
  bool serial = true;
  // Why the task may not be started by hand. Empty if it may.
  std::string refusal;
  // When the schedules were committed, if that is known.
  absl::Time defined_at = absl::InfiniteFuture();
};

// Returns the tasks by TaskId. A service without triggers counts only if it has had a detached run.
std::map<std::string, Definition> DefineTasks(const store::ClusterView& view);

// Returns the task of that name, which may be the job of any committed service, or NotFound.
absl::StatusOr<Definition> DefineTask(const store::ClusterView& view, const v1::TaskName& name);

// Returns why the service may not be run by hand, or OK.
absl::Status CheckManualRun(const v1::ServiceSpec& spec);

}  // namespace uc::tasks
