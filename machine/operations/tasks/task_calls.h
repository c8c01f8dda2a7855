// Implements the calls of task.proto.
#pragma once

#include <string>

#include "machine/cluster/store/mirror.h"

namespace uc::tasks {

v1::ListTasksResponse ListTasks(const store::ClusterView& view, const std::string& project,
                                absl::Time now);
absl::StatusOr<v1::StartTaskResponse> StartTask(const store::Mirror& mirror,
                                                const v1::StartTaskRequest& request,
                                                absl::Time now);
absl::StatusOr<v1::TaskRun> AwaitRun(const store::Mirror& mirror, const v1::RunName& name);
absl::StatusOr<v1::TaskRun> CancelRun(const store::Mirror& mirror, const v1::RunName& name,
                                      absl::Time now);

}  // namespace uc::tasks
