// Implements the service Backups of backup.proto.
#include "machine/deploy/rollout/unattended_deploy.h"
#include "machine/operations/backups/backup_settings.h"
#include "machine/operations/backups/restore.h"
#include "machine/server/api/services.h"
#include "machine/server/api/volume_peer.h"
#include "machine/server/daemon/task_host.h"
#include "uc/v1/backup.grpc.pb.h"

namespace uc::api {
namespace {

class BackupService final : public DaemonService<v1::Backups::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status SetBackups(grpc::ServerContext*, const v1::SetBackupsRequest* request,
                          v1::BackupSummary* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return backups::SetBackups(daemon::BackupHostOf(member), *request, member.closing());
    });
  }

  grpc::Status ListBackups(grpc::ServerContext*, const v1::ListBackupsRequest*,
                           v1::ListBackupsResponse* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return backups::ListBackups(daemon::BackupHostOf(member), member.closing());
    });
  }

  grpc::Status RestoreBackup(grpc::ServerContext* context, const v1::RestoreBackupRequest* request,
                             grpc::ServerWriter<v1::RestoreEvent>* writer) override {
    return RunWithQuorum([&](daemon::Member& member) -> absl::Status {
      UC_ASSIGN_OR_RETURN(const v1::ListBackupsResponse list,
                          backups::ListBackups(daemon::BackupHostOf(member), member.closing()));
      const auto deploy = [&](const v1::Deployment& deployment) {
        return rollout::DeployUnattended(member.deployer(), deployment,
                                         {.gone = [] { return false; }});
      };
      return backups::RestoreBackup(
          {.mirror = member.mirror(),
           .session = member.session(),
           .inventory = storage::Inventory(member.mirror(), ConnectToVolumeManagers(member)),
           .deploy = deploy,
           .send = [&](const v1::RestoreEvent& event) { writer->Write(event); },
           .gone = [&] { return context->IsCancelled() || member.closing().cancelled(); }},
          {list.snapshots().begin(), list.snapshots().end()}, *request);
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBackupService(daemon::Daemon& daemon) {
  return std::make_unique<BackupService>(daemon);
}

}  // namespace uc::api
