#include "machine/deploy/revisions/history.h"
#include "machine/server/control/services.h"
#include "uc/v1/revision.grpc.pb.h"

namespace uc::control {
namespace {

// Implements the service Revisions of revision.proto.
class RevisionService final : public v1::Revisions::Service {
 public:
  explicit RevisionService(MemberSource source) : source_(std::move(source)) {}

  grpc::Status GetHistory(grpc::ServerContext*, const v1::HistoryRequest* request,
                          v1::History* response) override {
    return Serve(uc::revisions::GetHistory, *request, response);
  }

  grpc::Status DiffRevisions(grpc::ServerContext*, const v1::DiffRequest* request,
                             v1::RevisionDiff* response) override {
    return Serve(uc::revisions::DiffRevisions, *request, response);
  }

 private:
  template <typename Read, typename Request, typename Response>
  grpc::Status Serve(Read read, const Request& request, Response* response) {
    return RespondAsMember(source_, response, [&](ClusterMember& member) {
      return FreshMirror(member).Read(
          [&](const store::ClusterView& view) { return read(view, request); });
    });
  }

  const MemberSource source_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRevisionService(MemberSource source) {
  return std::make_unique<RevisionService>(std::move(source));
}

}  // namespace uc::control
