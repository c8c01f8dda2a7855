#include "machine/cluster/peers/grpc/channels.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "machine/host/ports/ports.h"
#include "machine/host/tls/channel.h"

namespace uc::peers {
namespace {

constexpr absl::Duration kFailedChannelLifetime = absl::Seconds(5);

}  // namespace

std::string MeshEndpoint(const v1::Machine& machine, uint16_t port) {
  const Ipv4Prefix subnet = Ipv4Prefix::Parse(machine.subnet()).value_or(Ipv4Prefix());
  return absl::StrCat(ports::MachineAddress(subnet).ToString(), ":", port);
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Channels::To(const std::string& machine_id,
                                                            Traffic traffic) {
  const Link current = mirror_.Read([&](const store::ClusterView& view) {
    const v1::Machine* machine = view.machines.Find(machine_id);
    return Link{.address = machine == nullptr ? "" : MeshEndpoint(*machine, ports::kPeerPort),
                .live_since = view.live.ModRevision(machine_id),
                .daemon_token = view.live.Get(machine_id).token()};
  });
  const absl::MutexLock lock(&mutex_);
  if (current.address.empty()) {
    links_.erase(machine_id);
    return absl::NotFoundError("it is not a member of the cluster");
  }
  const auto open = [&] {
    return tls::OpenChannel(current.address, tls::MachineTlsName(machine_id), credentials_);
  };
  if (traffic == Traffic::kVolumes) return open();

  // A new lease means that the machine is back, and new channels skip the back-off of the old ones.
  // A daemon that was only slow keeps its connection, because a handshake would slow it further.
  Link& link = links_[machine_id];
  if (link.daemon_token == current.daemon_token && link.control != nullptr &&
      link.control->GetState(false) == GRPC_CHANNEL_READY) {
    link.live_since = current.live_since;
  }
  if (link.address != current.address || link.live_since < current.live_since) link = current;
  if (traffic == Traffic::kControl) {
    link.used_at = absl::Now();
    CloseFailedChannels(link.used_at);
    if (link.control == nullptr) link.control = open();
    return link.control;
  }
  std::shared_ptr<grpc::Channel> channel = link.streams.lock();
  if (channel == nullptr || channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
    link.streams = channel = open();
  return channel;
}

void Channels::CloseFailedChannels(absl::Time now) {
  if (now < swept_at_ + kFailedChannelLifetime) return;
  swept_at_ = now;
  for (auto& [id, link] : links_) {
    if (link.control != nullptr && now > link.used_at + kFailedChannelLifetime &&
        link.control->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
      link.control = nullptr;
  }
}

}  // namespace uc::peers
