#include "machine/server/api/stream_relay.h"

#include <atomic>
#include <thread>

#include "base/status.h"
#include "grpcpp/channel.h"
#include "machine/cluster/peers/grpc/peer_call.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc::api {

absl::Status RelayLogs(daemon::Member& member, const std::string& machine_id,
                       const v1::ReadLogsRequest& request, const streams::LogSink& sink,
                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto channel,
                      member.channels().To(machine_id, peers::Traffic::kStreams));
  v1::Streams::Stub stub(channel);
  peers::PeerCall call(member.channels(), cancellation);
  const auto reader = stub.ReadLogs(&call.context, request);
  absl::Status status;
  for (v1::LogBatch batch; status.ok() && reader->Read(&batch);) status = sink(batch);
  if (!status.ok()) call.context.TryCancel();
  status.Update(call.ToStatus(reader->Finish()));
  return status;
}

absl::Status RelayStream(daemon::Member& member, const std::string& machine_id,
                         const v1::StreamInput& first, const streams::StreamLink& caller,
                         const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto channel,
                      member.channels().To(machine_id, peers::Traffic::kStreams));
  v1::Streams::Stub stub(channel);
  peers::PeerCall call(member.channels(), cancellation);
  const auto machine = stub.OpenStream(&call.context);
  absl::Mutex writing;
  bool open = machine->Write(first);
  std::atomic<bool> heard = false;
  Cancellation closed;
  std::thread inputs([&] {
    for (v1::StreamInput input; caller.read(input); heard = true) {
      const absl::MutexLock lock(&writing);
      open = open && machine->Write(input);
    }
    call.context.TryCancel();
    closed.Cancel();
  });

  bool ended = false;
  for (v1::StreamOutput output; !ended && machine->Read(&output);)
    ended = !caller.write(output) || output.has_end();
  if (ended) call.context.TryCancel();
  {
    const absl::MutexLock lock(&writing);
    open = false;
  }
  absl::Status failure = call.ToStatus(machine->Finish());
  failure.Update(absl::InternalError("it closed the stream with no result"));
  if (!ended) {
    caller.write(streams::EndOfStream(
        Annotate(failure, member.mirror().Read([&](const store::ClusterView& view) {
          return view.MachineName(machine_id);
        }))));
  }
  // The other machine no longer watches the caller's heartbeats, so the relay has to.
  while (first.start().heartbeats() && closed.Sleep(absl::Minutes(1))) {
    if (!heard.exchange(false)) caller.disconnect();
  }
  inputs.join();
  return absl::OkStatus();
}

}  // namespace uc::api
