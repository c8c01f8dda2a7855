// The calls of image.proto, including the push of an image.
#include <utility>

#include "client/client.h"
#include "client/transport/calls.h"
#include "uc/v1/image.grpc.pb.h"

namespace uc {
namespace {

using ImagesStub = v1::Images::Stub;

// Some calls have no deadline, because machines copy images during them, and each copy has its own.
constexpr absl::Duration kCopyingTimeout = absl::InfiniteDuration();

absl::StatusOr<v1::PreparePushResponse> Prepare(ImagesStub& stub, const ImagePush& push,
                                                const Cancellation& cancellation) {
  v1::PreparePushRequest request;
  request.set_digest(push.digest);
  request.mutable_layers()->Add(push.layers.begin(), push.layers.end());
  CallContext call(kCopyingTimeout, cancellation);
  v1::PreparePushResponse response;
  UC_RETURN_IF_ERROR(FromGrpc(stub.PreparePush(&call.context, request, &response)));
  return response;
}

absl::StatusOr<PushProgress> Send(ImagesStub& stub, const ImagePush& push,
                                  const ImageArchive& archive,
                                  const v1::PreparePushResponse& prepared,
                                  const Cancellation& cancellation) {
  TarStream stream = archive.TarWithoutLowestLayers(prepared.held_layers(), CopyName(push.digest));
  PushProgress progress = {.total_bytes = stream.size(),
                           .layers = push.layers.size() - prepared.held_layers()};
  if (push.on_progress) push.on_progress(progress);

  CallContext call(kCopyingTimeout, cancellation);
  call.context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::PushResponse response;
  const auto writer = stub.Push(&call.context, &response);
  v1::PushRequest request;
  request.set_digest(push.digest);
  request.set_name(push.name);
  *request.mutable_prepared() = prepared;
  while (progress.sent_bytes < progress.total_bytes) {
    absl::StatusOr<std::string> piece = stream.Next();
    if (!piece.ok()) {
      call.context.TryCancel();
      writer->Finish();
      return piece.status();
    }
    progress.sent_bytes += piece->size();
    request.set_data(*std::move(piece));
    if (!writer->Write(std::exchange(request, {}))) break;
    if (push.on_progress) push.on_progress(progress);
  }
  writer->WritesDone();
  UC_RETURN_IF_ERROR(FromGrpc(writer->Finish()));
  return progress;
}

}  // namespace

absl::StatusOr<PushProgress> Client::PushImage(const ImagePush& push,
                                               const Cancellation& cancellation) {
  std::optional<ImageArchive> archive;
  PushProgress result;
  const Transport::Attempt attempt = [&](const Channel& channel) -> absl::Status {
    ImagesStub stub(channel);
    UC_ASSIGN_OR_RETURN(const v1::PreparePushResponse prepared, Prepare(stub, push, cancellation));
    if (prepared.present()) return absl::OkStatus();
    if (!archive) {
      UC_ASSIGN_OR_RETURN(archive, push.open());
    }
    if (archive->digest() != push.digest || archive->layers() != push.layers) {
      return absl::DataLossError("its archive holds another image than " + push.digest);
    }
    UC_ASSIGN_OR_RETURN(result, Send(stub, push, *archive, prepared, cancellation));
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(transport_->TryEach(attempt, cancellation));
  return result;
}

absl::StatusOr<v1::DistributeResponse> Client::Distribute(const v1::DistributeRequest& request,
                                                          const Cancellation& cancellation) {
  return Call(*transport_, &ImagesStub::Distribute, request, cancellation, kCopyingTimeout);
}

absl::StatusOr<v1::InspectRemoteImageResponse> Client::TryLogin(const v1::TryLoginRequest& request,
                                                                const Cancellation& cancellation) {
  return Call(*transport_, &ImagesStub::TryLogin, request, cancellation);
}

absl::Status Client::SaveLogins(const std::vector<v1::Login>& logins,
                                const Cancellation& cancellation) {
  if (logins.empty()) return absl::OkStatus();
  v1::SaveLoginsRequest request;
  request.mutable_logins()->Add(logins.begin(), logins.end());
  return Call(*transport_, &ImagesStub::SaveLogins, request, cancellation).status();
}

}  // namespace uc
