#include "machine/cluster/peers/grpc/grpc_peers.h"

#include <unistd.h>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

// Puts the machine on a loopback subnet that only this process uses, and returns its peer port.
process::SocketAddress MoveToLoopback(const FakeCluster& cluster, const std::string& machine_id) {
  v1::Machine machine = cluster.View().machines.Get(machine_id);
  const Ipv4Address subnet = {0x7f800000U + (static_cast<uint32_t>(getpid()) % 0x7fff << 8)};
  machine.set_subnet(subnet.ToString() + "/24");
  cluster.Put(store::keys::kMachines + machine_id, machine);
  return {ports::MachineAddress(*Ipv4Prefix::Parse(machine.subnet())), ports::kPeerPort};
}

TEST(GrpcPeers, TheLastChannelMayDieOnTheThreadOfACallback) {
  const FakeCluster cluster(1);
  // The peer is a socket that never answers.
  ASSERT_OK_AND_ASSIGN(const Fd listener,
                       process::Listen(MoveToLoopback(cluster, "id-m1"), SOCK_STREAM));
  for (int round = 0; round < 10; ++round) {
    absl::Notification answered;
    absl::Notification destroyed;
    absl::Notification released;
    auto channels =
        std::make_unique<peers::Channels>(*cluster.mirror, tls::Credentials(), v1::Epoch());
    std::unique_ptr<peers::Peers> peers = peers::ConnectToPeers(*cluster.mirror, *channels, {});
    // The call destroys its callback, and `on_release` with it, just before it releases its
    // channel.
    std::shared_ptr<void> on_release(nullptr, [&](void*) { released.Notify(); });
    peers->SendQuery({"id-m1", absl::Milliseconds(20)}, v1::Query(),
                     [&, held = std::move(on_release)](const absl::StatusOr<v1::Answer>& answer) {
                       EXPECT_FALSE(answer.ok());
                       answered.Notify();
                       destroyed.WaitForNotification();
                     });
    answered.WaitForNotification();
    peers.reset();
    channels.reset();
    destroyed.Notify();
    released.WaitForNotification();
    // Without the pause, the next round's channel could be created before this round's is
    // destroyed.
    absl::SleepFor(absl::Milliseconds(10));
  }
}

TEST(Channels, KeepEachKindOfTrafficApartAndStartAfreshWithANewLease) {
  using peers::Traffic;
  FakeCluster cluster(2);
  peers::Channels channels(*cluster.mirror, {}, {});
  const auto to = [&](Traffic traffic) { return channels.To("id-m2", traffic).value(); };
  const auto control = to(Traffic::kControl);
  const auto volumes = to(Traffic::kVolumes);
  auto streams = to(Traffic::kStreams);
  EXPECT_EQ(to(Traffic::kControl), control);
  EXPECT_NE(to(Traffic::kVolumes), volumes);
  EXPECT_NE(streams, control);
  EXPECT_NE(volumes, control);
  const std::weak_ptr<grpc::Channel> unused = std::exchange(streams, nullptr);
  EXPECT_TRUE(unused.expired());

  cluster.Put(store::keys::kLive + "id-m2", v1::LeaseHolder());
  EXPECT_NE(to(Traffic::kControl), control);
  EXPECT_THAT(channels.To("id-m3", Traffic::kControl),
              StatusIs(absl::StatusCode::kNotFound, "not a member"));
}

TEST(Channels, StopDiallingAMachineThatNobodyCalls) {
  const FakeCluster cluster(2);
  MoveToLoopback(cluster, "id-m1");
  MoveToLoopback(cluster, "id-m2");
  peers::Channels channels(*cluster.mirror, {}, {});
  const auto dial = [&](const std::string& id) -> std::weak_ptr<grpc::Channel> {
    const auto channel = channels.To(id, peers::Traffic::kControl).value();
    channel->WaitForConnected(absl::ToChronoTime(absl::Now() + absl::Milliseconds(100)));
    return channel;
  };
  const std::weak_ptr<grpc::Channel> called = dial("id-m1");
  const std::weak_ptr<grpc::Channel> forgotten = dial("id-m2");
  for (const absl::Time end = absl::Now() + absl::Minutes(1);
       !forgotten.expired() && absl::Now() < end;)
    dial("id-m1");
  EXPECT_TRUE(forgotten.expired());
  EXPECT_FALSE(called.expired());
}

}  // namespace
}  // namespace uc::testing
