#include "client/tasks.h"

#include "base/crypto.h"
#include "client/transport/calls.h"
#include "uc/v1/task.grpc.pb.h"

namespace uc {
namespace {

using TasksStub = v1::Tasks::Stub;

// A run outlives a restart of the daemon that is being asked about it.
constexpr absl::Duration kAwaitOutage = absl::Minutes(1);

v1::RunName NameOfRun(const v1::TaskName& task, uint64_t number) {
  v1::RunName name;
  *name.mutable_task() = task;
  name.set_number(number);
  return name;
}

}  // namespace

absl::StatusOr<v1::ListTasksResponse> Tasks::List(const std::string& project,
                                                  const Cancellation& cancellation) {
  v1::ListTasksRequest request;
  request.set_project(project);
  return Call(transport_, &TasksStub::ListTasks, request, cancellation);
}

absl::StatusOr<v1::StartTaskResponse> Tasks::Start(v1::StartTaskRequest request,
                                                   const Cancellation& cancellation) {
  if (request.idempotency_key().empty()) request.set_idempotency_key(RandomId());
  return Call(transport_, &TasksStub::StartTask, request, cancellation);
}

absl::StatusOr<v1::TaskRun> Tasks::Await(const v1::TaskName& task, uint64_t number,
                                         const Cancellation& cancellation) {
  for (absl::Time answered_at = absl::Now();;) {
    absl::StatusOr<v1::TaskRun> run =
        Call(transport_, &TasksStub::AwaitRun, NameOfRun(task, number), cancellation);
    if (run.ok() && IsOpen(*run)) {
      answered_at = absl::Now();
    } else if (!absl::IsUnavailable(run.status()) || absl::Now() - answered_at > kAwaitOutage ||
               !cancellation.Sleep(absl::Seconds(1))) {
      return run;
    }
  }
}

absl::StatusOr<v1::TaskRun> Tasks::Cancel(const v1::TaskName& task, uint64_t number,
                                          const Cancellation& cancellation) {
  return Call(transport_, &TasksStub::CancelRun, NameOfRun(task, number), cancellation);
}

}  // namespace uc
