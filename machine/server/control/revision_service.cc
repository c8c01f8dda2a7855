#include "machine/deploy/revisions/history.h"
#include "machine/server/control/services.h"
#include "uc/v1/revision.grpc.pb.h"

namespace uc::control {
namespace {

// Implements the service Revisions of revision.proto.
class RevisionService final : public MemberService<v1::Revisions::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status GetHistory(grpc::ServerContext*, const v1::HistoryRequest* request,
                          v1::History* response) override {
    return RespondFromView(response, uc::revisions::GetHistory, *request);
  }

  grpc::Status DiffRevisions(grpc::ServerContext*, const v1::DiffRequest* request,
                             v1::RevisionDiff* response) override {
    return RespondFromView(response, uc::revisions::DiffRevisions, *request);
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRevisionService(MemberSource source) {
  return std::make_unique<RevisionService>(std::move(source));
}

}  // namespace uc::control
