#include "absl/time/clock.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/membership/store_repair.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/administration.h"
#include "machine/server/daemon/task_host.h"
#include "proto/store_parts.h"
#include "uc/v1/admin.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Admin of admin.proto.
class AdminService final : public DaemonService<v1::Admin::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status UpdateMachine(grpc::ServerContext*, const v1::UpdateMachineRequest* request,
                             v1::Machine* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::membership::UpdateMachine(member.mirror(), *request);
    });
  }

  grpc::Status RemoveMachine(grpc::ServerContext*, const v1::RemoveMachineRequest* request,
                             v1::RemoveMachineResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::daemon::RemoveMachine(member, *request);
    });
  }

  grpc::Status Recover(grpc::ServerContext*, const v1::RecoverRequest* request,
                       v1::RecoverResponse* response) override {
    return control::Respond(uc::daemon::Recover(source(), *request), response);
  }

  grpc::Status Rejoin(grpc::ServerContext*, const v1::RejoinRequest* request,
                      v1::Machine* response) override {
    return control::Respond(uc::daemon::Rejoin(source(), *request), response);
  }

  grpc::Status GetBackup(grpc::ServerContext*, const v1::GetBackupRequest*,
                         v1::GetBackupResponse* response) override {
    return RespondAsMember(response, daemon::TakeBackup);
  }

  grpc::Status StreamBackup(grpc::ServerContext* context, const v1::GetBackupRequest*,
                            grpc::ServerWriter<v1::GetBackupResponse>* writer) override {
    return RunAsMember([&](daemon::Member& member) -> absl::Status {
      const Cancellation::Hook on_closing = CancelOnClosing(member, *context);
      UC_ASSIGN_OR_RETURN(v1::GetBackupResponse message, daemon::TakeBackup(member));
      const v1::StoreCopy copy = std::move(*message.mutable_backup()->mutable_store());
      // The first message also carries the parts of the backup other than the store.
      return SendInParts(copy, [&](v1::StoreCopy& part) {
        *message.mutable_backup()->mutable_store() = std::move(part);
        return writer->Write(std::exchange(message, {}))
                   ? absl::OkStatus()
                   : absl::UnavailableError("the backup was cut off");
      });
    });
  }

  grpc::Status RepairStore(grpc::ServerContext*, const v1::RepairStoreRequest* request,
                           v1::RepairStoreResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::membership::RepairStore(member.mirror(), *request);
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(daemon::Daemon& daemon) {
  return std::make_unique<AdminService>(daemon);
}

}  // namespace uc::api
