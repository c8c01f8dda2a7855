#include "machine/telemetry/events/mesh_journals.h"

#include <map>
#include <memory>

#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "machine/cluster/peers/grpc/grpc_peers.h"
#include "machine/host/ports/ports.h"
#include "machine/host/tls/channel.h"
#include "proto/convert.h"
#include "proto/rpc/rpc.h"
#include "uc/v1/event_journal.grpc.pb.h"

namespace uc::events {
namespace {

// The time that a call gets on top of the request's wait.
constexpr absl::Duration kTimeout = absl::Seconds(10);
// The same allowance for a machine that has no lease.
constexpr absl::Duration kDownTimeout = absl::Seconds(2);

// Reads other machines' journals by gRPC, and keeps one channel to each machine. Thread-safe.
class MeshJournals {
 public:
  MeshJournals(const store::Mirror& mirror, const tls::Credentials& credentials,
               const v1::Epoch& epoch)
      : mirror_(mirror), credentials_(credentials), epoch_(epoch) {}

  absl::StatusOr<v1::JournalPage> Read(const std::string& machine_id,
                                       const v1::ReadJournalRequest& request,
                                       const Cancellation& cancellation) {
    const auto [address, down] = mirror_.Read([&](const store::ClusterView& view) {
      const v1::Machine* machine = view.machines.Find(machine_id);
      return std::pair(machine == nullptr ? "" : peers::MeshEndpoint(*machine, ports::kPeerPort),
                       view.connected && !view.IsLive(machine_id));
    });
    if (address.empty()) return absl::NotFoundError("it is not a member of the cluster");
    grpc::ClientContext context;
    context.AddMetadata(peers::kEpochKey, epoch_.SerializeAsString());
    context.set_deadline(absl::ToChronoTime(absl::Now() + FromProto(request.wait()) +
                                            (down ? kDownTimeout : kTimeout)));
    const Cancellation::Hook hook(cancellation, [&] { context.TryCancel(); });
    v1::JournalPage page;
    const absl::Status status = FromGrpc(
        v1::EventPeer::Stub(ChannelTo(machine_id, address)).ReadJournal(&context, request, &page));
    if (status.ok()) return page;
    if (context.GetServerTrailingMetadata().count(peers::kEpochKey) > 0) return status;
    if (absl::IsUnimplemented(status))
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
    // Drop the channel, so that the next attempt does not wait out its back-off.
    const absl::MutexLock lock(&mutex_);
    if (!cancellation.cancelled()) channels_.erase(machine_id);
    return absl::UnavailableError("it cannot be reached over the mesh");
  }

 private:
  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& machine_id,
                                           const std::string& address) {
    const absl::MutexLock lock(&mutex_);
    std::shared_ptr<grpc::Channel>& channel = channels_[machine_id];
    if (channel == nullptr)
      channel = tls::OpenChannel(address, tls::MachineTlsName(machine_id), credentials_);
    return channel;
  }

  const store::Mirror& mirror_;
  const tls::Credentials& credentials_;
  const v1::Epoch& epoch_;
  absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

EventSources ConnectToJournals(store::Mirror& mirror, const std::string& machine_id,
                               EventJournal& own, const tls::Credentials& credentials,
                               const v1::Epoch& epoch) {
  const auto others = std::make_shared<MeshJournals>(mirror, credentials, epoch);
  return {.mirror = mirror,
          .machine_id = machine_id,
          .read = [machine_id, &own, others](const std::string& id, const auto& request,
                                             const Cancellation& cancellation) {
            return id == machine_id ? own.Read(request, cancellation)
                                    : others->Read(id, request, cancellation);
          }};
}

}  // namespace uc::events
