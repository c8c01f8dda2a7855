#include "machine/telemetry/events/mesh_journals.h"

#include "base/status.h"
#include "grpcpp/channel.h"
#include "machine/cluster/peers/grpc/peer_call.h"
#include "proto/convert.h"
#include "uc/v1/event_journal.grpc.pb.h"

namespace uc::events {
namespace {

// The time that a call gets on top of the request's wait.
constexpr absl::Duration kTimeout = absl::Seconds(10);
// The same allowance for a machine that has no lease.
constexpr absl::Duration kDownTimeout = absl::Seconds(2);

absl::StatusOr<v1::JournalPage> ReadRemoteJournal(const store::Mirror& mirror,
                                                  peers::Channels& channels,
                                                  const std::string& machine_id,
                                                  const v1::ReadJournalRequest& request,
                                                  const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto channel, channels.To(machine_id, peers::Traffic::kControl));
  const bool down = mirror.Read(
      [&](const store::ClusterView& view) { return view.connected && !view.IsLive(machine_id); });
  peers::PeerCall call(channels, cancellation,
                       FromProto(request.wait()) + (down ? kDownTimeout : kTimeout));
  v1::JournalPage page;
  UC_RETURN_IF_ERROR(
      call.ToStatus(v1::EventPeer::Stub(channel).ReadJournal(&call.context, request, &page)));
  return page;
}

}  // namespace

EventSources ConnectToJournals(store::Mirror& mirror, const std::string& machine_id,
                               EventJournal& own, peers::Channels& channels) {
  return {.mirror = mirror,
          .machine_id = machine_id,
          .read = [machine_id, &own, &mirror, &channels](const std::string& id, const auto& request,
                                                         const Cancellation& cancellation) {
            return id == machine_id
                       ? own.Read(request, cancellation)
                       : ReadRemoteJournal(mirror, channels, id, request, cancellation);
          }};
}

}  // namespace uc::events
