#include "absl/time/clock.h"
#include "machine/api/services.h"
#include "machine/daemon/administration.h"
#include "machine/membership/backup.h"
#include "machine/membership/roster.h"
#include "uc/v1/admin.grpc.pb.h"

namespace uc {
namespace {

class AdminService final : public v1::Admin::Service {
 public:
  explicit AdminService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status UpdateMachine(grpc::ServerContext*, const v1::UpdateMachineRequest* request,
                             v1::Machine* response) override {
    return RespondWithQuorum(daemon_, response, [&](Member& member) {
      return uc::UpdateMachine(member.mirror(), *request);
    });
  }

  grpc::Status RemoveMachine(grpc::ServerContext*, const v1::RemoveMachineRequest* request,
                             v1::RemoveMachineResponse* response) override {
    return RespondWithQuorum(daemon_, response,
                             [&](Member& member) { return uc::RemoveMachine(member, *request); });
  }

  grpc::Status Recover(grpc::ServerContext*, const v1::RecoverRequest* request,
                       v1::RecoverResponse* response) override {
    return Respond(uc::Recover(daemon_, *request), response);
  }

  grpc::Status Rejoin(grpc::ServerContext*, const v1::RejoinRequest* request,
                      v1::Machine* response) override {
    return Respond(uc::Rejoin(daemon_, *request), response);
  }

  grpc::Status GetBackup(grpc::ServerContext*, const v1::GetBackupRequest*,
                         v1::GetBackupResponse* response) override {
    return RespondAsMember(
        daemon_, response, [](Member& member) -> absl::StatusOr<v1::GetBackupResponse> {
          v1::GetBackupResponse result;
          const absl::StatusOr<int64_t> revision = member.mirror().store().Revision();
          if (revision.ok()) member.mirror().AwaitRevision(*revision).IgnoreError();
          UC_ASSIGN_OR_RETURN(v1::StoreCopy copy, member.mirror().Export());
          result.set_current(revision.ok() && copy.revision() >= *revision);
          *result.mutable_backup() =
              MakeBackup(member.membership().keys(), std::move(copy), absl::Now());
          return result;
        });
  }

 private:
  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Daemon& daemon) {
  return std::make_unique<AdminService>(daemon);
}

}  // namespace uc
