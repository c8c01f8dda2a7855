#include "machine/containers/blobs/blob_manager.h"
#include "machine/server/api/services.h"
#include "uc/v1/blob.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Blobs of blob.proto.
class BlobService final : public DaemonService<v1::Blobs::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status FindBlobs(grpc::ServerContext*, const v1::FindBlobsRequest* request,
                         v1::FindBlobsResponse* response) override {
    return RespondWithQuorum(response,
                             [&](daemon::Member& member) { return member.blobs().Find(*request); });
  }

  grpc::Status PushBlob(grpc::ServerContext* context,
                        grpc::ServerReader<v1::PushBlobRequest>* reader,
                        v1::PushBlobResponse*) override {
    return RunAsMember([&](daemon::Member& member) {
      const Cancellation::Hook hook = CancelOnClosing(member, *context);
      v1::PushBlobRequest first;
      if (!reader->Read(&first)) return absl::InvalidArgumentError("the push is empty");
      return member.blobs().Receive(first.blob(), PushedData(*context, *reader, first));
    });
  }

  grpc::Status ReplicateBlobs(grpc::ServerContext*, const v1::ReplicateBlobsRequest* request,
                              v1::ReplicateBlobsResponse*) override {
    return RunWithQuorum([&](daemon::Member& member) {
      return member.blobs().Replicate({request->blobs().begin(), request->blobs().end()});
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBlobService(daemon::Daemon& daemon) {
  return std::make_unique<BlobService>(daemon);
}

}  // namespace uc::api
