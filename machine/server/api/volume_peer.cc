// The client and the server of volume_task.proto.
#include "machine/server/api/volume_peer.h"

#include "grpcpp/channel.h"
#include "machine/cluster/peers/grpc/peer_call.h"
#include "machine/operations/backups/proof.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/task_host.h"
#include "uc/v1/volume_task.grpc.pb.h"

namespace uc::api {
namespace {

using Frame = v1::VolumeFrame;

// Only listing has a timeout. The other tasks take as long as their data does, and the channel
// notices a machine that has died.
constexpr absl::Duration kListTimeout = absl::Seconds(5);

absl::Status CopyCutOffError() { return absl::UnavailableError("the copy was cut off"); }

Frame DataFrame(absl::string_view data) {
  Frame frame;
  frame.set_data(data.data(), data.size());
  return frame;
}

absl::StatusOr<v1::VolumeReport> PerformLocally(daemon::Member& member, const v1::VolumeTask& task,
                                                const volumes::TaskStreams& streams) {
  if (task.kind() == v1::VolumeTask::KIND_FETCH_BACKUP)
    return backups::FetchBackup(daemon::BackupHostOf(member), task.snapshot(), member.closing());
  return member.replicas().volumes().Perform(task, streams, member.closing());
}

// Performs volume tasks on this machine for other daemons.
class VolumePeerService final : public v1::VolumePeer::Service {
 public:
  explicit VolumePeerService(daemon::Member& member) : member_(member) {}

  grpc::Status Perform(grpc::ServerContext* context,
                       grpc::ServerReaderWriter<Frame, Frame>* stream) override {
    return ToGrpc(Serve(*context, *stream));
  }

 private:
  absl::Status Serve(grpc::ServerContext& context, grpc::ServerReaderWriter<Frame, Frame>& stream) {
    UC_RETURN_IF_ERROR(AuthorizePeer(member_, context));
    Frame first;
    if (!stream.Read(&first)) return CopyCutOffError();
    Frame frame;
    const auto read = [&]() -> absl::StatusOr<std::string> {
      if (!frame.has_end() && !stream.Read(&frame)) return CopyCutOffError();
      return frame.data();
    };
    const auto write = [&](absl::string_view data) {
      return stream.Write(DataFrame(data)) ? absl::OkStatus() : CopyCutOffError();
    };
    Frame last;
    UC_ASSIGN_OR_RETURN(*last.mutable_report(),
                        PerformLocally(member_, first.task(), {read, write}));
    return stream.Write(last) ? absl::OkStatus() : CopyCutOffError();
  }

  daemon::Member& member_;
};

// Sends the task and its input, passes the output on, and leaves the last frame in `frame`. It
// returns only the errors of `streams`; the other machine's error comes with the end of the call.
absl::Status ExchangeFrames(grpc::ClientReaderWriter<Frame, Frame>& stream,
                            const v1::VolumeTask& task, const volumes::TaskStreams& streams,
                            Frame& frame) {
  *frame.mutable_task() = task;
  bool open = stream.Write(frame);
  while (open && streams.in) {
    UC_ASSIGN_OR_RETURN(const std::string piece, streams.in());
    if (piece.empty()) break;
    open = stream.Write(DataFrame(piece));
  }
  frame.set_end(true);
  if (open) stream.WriteLast(frame, {});
  for (Frame next; stream.Read(&next); frame.Swap(&next)) {
    if (next.has_data() && streams.out) UC_RETURN_IF_ERROR(streams.out(next.data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::VolumeReport> PerformRemotely(daemon::Member& member,
                                                 const std::string& machine_id,
                                                 const v1::VolumeTask& task,
                                                 const volumes::TaskStreams& streams) {
  const auto channel = member.channels().To(machine_id, peers::Traffic::kVolumes);
  // The callers of a volume task take NotFound to mean that the volume is missing.
  if (!channel.ok()) return absl::UnavailableError(channel.status().message());
  v1::VolumePeer::Stub stub(*channel);
  peers::PeerCall call(
      member.channels(), member.closing(),
      task.kind() == v1::VolumeTask::KIND_LIST ? kListTimeout : absl::InfiniteDuration());
  const auto stream = stub.Perform(&call.context);
  Frame last;
  absl::Status status = ExchangeFrames(*stream, task, streams, last);
  if (!status.ok()) call.context.TryCancel();
  status.Update(call.ToStatus(stream->Finish()));
  UC_RETURN_IF_ERROR(status);
  if (!last.has_report()) return CopyCutOffError();
  return last.report();
}

}  // namespace

storage::VolumeTaskRunner ConnectToVolumeManagers(daemon::Member& member) {
  return [&member](const std::string& machine_id, const v1::VolumeTask& task,
                   const volumes::TaskStreams& streams) {
    return machine_id == member.machine().id() ? PerformLocally(member, task, streams)
                                               : PerformRemotely(member, machine_id, task, streams);
  };
}

std::unique_ptr<grpc::Service> MakeVolumePeerService(daemon::Member& member) {
  return std::make_unique<VolumePeerService>(member);
}

}  // namespace uc::api
