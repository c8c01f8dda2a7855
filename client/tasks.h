// Jobs, and the runs of backups and their proofs: the calls of task.proto.
#pragma once

#include <string>

#include "client/client.h"
#include "proto/task_names.h"
#include "uc/v1/task.pb.h"

namespace uc {

// Lists and starts the cluster's tasks. The class is thread-safe, and must not outlive the client.
class Tasks {
 public:
  explicit Tasks(Client& client) : transport_(TransportOf(client)) {}

  // An empty `project` means every project.
  absl::StatusOr<v1::ListTasksResponse> List(
      const std::string& project = "", const Cancellation& cancellation = Cancellation::Never());
  // Chooses an idempotency key if the request has none.
  absl::StatusOr<v1::StartTaskResponse> Start(
      v1::StartTaskRequest request, const Cancellation& cancellation = Cancellation::Never());
  // Returns the run once it has ended, however long that takes.
  absl::StatusOr<v1::TaskRun> Await(const v1::TaskName& task, uint64_t number,
                                    const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::TaskRun> Cancel(const v1::TaskName& task, uint64_t number,
                                     const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
