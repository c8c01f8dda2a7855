// Implements the service Tasks of task.proto.
#include "absl/time/clock.h"
#include "machine/operations/tasks/task_calls.h"
#include "machine/server/api/services.h"
#include "uc/v1/task.grpc.pb.h"

namespace uc::api {
namespace {

class TaskService final : public DaemonService<v1::Tasks::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status ListTasks(grpc::ServerContext*, const v1::ListTasksRequest* request,
                         v1::ListTasksResponse* response) override {
    return RespondFromView(response, tasks::ListTasks, request->project(), absl::Now());
  }

  grpc::Status StartTask(grpc::ServerContext*, const v1::StartTaskRequest* request,
                         v1::StartTaskResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return tasks::StartTask(member.mirror(), *request, absl::Now());
    });
  }

  grpc::Status AwaitRun(grpc::ServerContext*, const v1::RunName* request,
                        v1::TaskRun* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return tasks::AwaitRun(member.mirror(), *request);
    });
  }

  grpc::Status CancelRun(grpc::ServerContext*, const v1::RunName* request,
                         v1::TaskRun* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return tasks::CancelRun(member.mirror(), *request, absl::Now());
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTaskService(daemon::Daemon& daemon) {
  return std::make_unique<TaskService>(daemon);
}

}  // namespace uc::api
