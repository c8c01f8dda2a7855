#include "machine/cluster/membership/machine_list.h"
#include "machine/server/api/services.h"
#include "uc/v1/setup.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Setup of setup.proto. Unlike the other services, it works on a machine
// that is in no cluster.
class SetupService final : public DaemonService<v1::Setup::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status Describe(grpc::ServerContext*, const v1::DescribeRequest* request,
                        v1::DescribeResponse* response) override {
    return control::Respond(source().Describe(request->options()), response);
  }

  grpc::Status Init(grpc::ServerContext*, const v1::InitRequest* request,
                    v1::InitResponse* response) override {
    return control::Respond(source().Init(*request), response);
  }

  grpc::Status Restore(grpc::ServerContext*, const v1::RestoreRequest* request,
                       v1::InitResponse* response) override {
    return control::Respond(source().Restore(*request), response);
  }

  grpc::Status StreamRestore(grpc::ServerContext*, grpc::ServerReader<v1::RestoreRequest>* reader,
                             v1::InitResponse* response) override {
    v1::RestoreRequest request;
    for (v1::RestoreRequest part; reader->Read(&part);) request.MergeFrom(part);
    if (request.entry_count() != request.backup().store().entries().size())
      return ToGrpc(absl::UnavailableError("the backup was cut off on its way to the machine"));
    return control::Respond(source().Restore(request), response);
  }

  grpc::Status Join(grpc::ServerContext*, const v1::JoinRequest* request,
                    v1::JoinResponse* response) override {
    return control::Respond(source().Join(*request), response->mutable_machine());
  }

  grpc::Status Reset(grpc::ServerContext*, const v1::ResetRequest*, v1::ResetResponse*) override {
    return ToGrpc(source().Reset());
  }

  grpc::Status Admit(grpc::ServerContext*, const v1::AdmitRequest* request,
                     v1::JoinTicket* response) override {
    return RespondWithQuorum(
        response, [&](daemon::Member& member) -> absl::StatusOr<v1::JoinTicket> {
          UC_RETURN_IF_ERROR(membership::AdmitMachine(member.mirror(), *request));
          return member.mirror().Read([&](const store::ClusterView& view) {
            return membership::MakeTicket(view, member.membership().keys());
          });
        });
  }

  grpc::Status Withdraw(grpc::ServerContext*, const v1::WithdrawRequest* request,
                        v1::WithdrawResponse*) override {
    return RunWithQuorum([&](daemon::Member& member) {
      return membership::WithdrawMachine(member.mirror(), request->machine_id());
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSetupService(daemon::Daemon& daemon) {
  return std::make_unique<SetupService>(daemon);
}

}  // namespace uc::api
