#include "client/volumes.h"

#include "client/transport/calls.h"
#include "uc/v1/volume.grpc.pb.h"

namespace uc {
namespace {

using Stub = v1::Volumes::Stub;

// Deleting a large volume takes a long time.
constexpr absl::Duration kRemoveTimeout = absl::Hours(1);

}  // namespace

absl::StatusOr<v1::VolumeInfo> Volumes::Create(const v1::CreateVolumeRequest& request,
                                               const Cancellation& cancellation) {
  return Call(transport_, &Stub::CreateVolume, request, cancellation);
}

absl::StatusOr<v1::FindVolumesResponse> Volumes::Find(const v1::FindVolumesRequest& request,
                                                      const Cancellation& cancellation) {
  return Call(transport_, &Stub::FindVolumes, request, cancellation);
}

absl::StatusOr<v1::RemoveVolumeResponse> Volumes::Remove(const v1::RemoveVolumeRequest& request,
                                                         const Cancellation& cancellation) {
  return Call(transport_, &Stub::RemoveVolume, request, cancellation, kRemoveTimeout);
}

absl::Status Volumes::Export(const v1::VolumeName& name,
                             const std::function<absl::Status(absl::string_view)>& sink,
                             const Cancellation& cancellation) {
  return ReadAll(
      transport_, &Stub::ExportVolume, name,
      [&](const v1::VolumeChunk& chunk) { return sink(chunk.data()); }, cancellation);
}

absl::StatusOr<v1::VolumeInfo> Volumes::Import(
    const v1::VolumeName& name, const std::function<absl::StatusOr<std::string>()>& source,
    const Cancellation& cancellation) {
  v1::VolumeInfo info;
  const auto attempt = [&](const Channel& channel) {
    CallContext call(absl::InfiniteDuration(), cancellation);
    Stub stub(channel);
    const auto writer = stub.ImportVolume(&call.context, &info);
    v1::VolumeChunk chunk;
    *chunk.mutable_name() = name;
    absl::Status status;
    while (status.ok() && writer->Write(chunk) && !chunk.end()) {
      absl::StatusOr<std::string> piece = source();
      status = piece.status();
      chunk.clear_name();
      chunk.set_data(std::move(piece).value_or(""));
      chunk.set_end(chunk.data().empty());
    }
    if (!status.ok()) call.context.TryCancel();
    writer->WritesDone();
    status.Update(FromGrpc(writer->Finish()));
    return status;
  };
  UC_RETURN_IF_ERROR(transport_.TryOnce(attempt, cancellation));
  return info;
}

absl::StatusOr<v1::MoveResult> Volumes::Move(
    const v1::MoveVolumeRequest& request, const std::function<void(const v1::MoveEvent&)>& on_event,
    const Cancellation& cancellation) {
  v1::MoveResult result;
  const auto note = [&](const v1::MoveEvent& event) {
    if (event.has_result()) result = event.result();
    if (on_event) on_event(event);
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(ReadAll(transport_, &Stub::MoveVolume, request, note, cancellation));
  return result;
}

}  // namespace uc
