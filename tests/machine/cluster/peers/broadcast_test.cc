#include "machine/cluster/peers/broadcast.h"

#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

TEST(Broadcast, DeadMachineCostsOnlyItsOwnReply) {
  const FakeCluster cluster(3);
  cluster.Delete("live/id-m2");
  FakePeers peers;
  peers.Kill("id-m2");
  const std::vector<peers::Recipient> everyone =
      peers::AllRecipients(cluster.View(), absl::Minutes(1));
  EXPECT_LT(everyone.at(1).timeout, everyone.at(0).timeout);
  const std::vector<v1::MachineReply> replies = peers::Broadcast(peers, everyone, {});
  ASSERT_EQ(replies.size(), 3);
  EXPECT_TRUE(replies[0].has_payload() && !replies[1].has_payload() && replies[2].has_payload());
  EXPECT_EQ(replies[1].machine(), "m2");
  EXPECT_THAT(FromProto(replies[1].status()),
              StatusIs(absl::StatusCode::kUnavailable, "no answer"));
}

TEST(Broadcast, StopsOnceTheCallbackReturnsFalse) {
  FakePeers peers;
  int reply_count = 0;
  peers::Broadcast(peers, {{"a"}, {"b"}, {"c"}}, {},
                   [&](const v1::MachineReply&) { return ++reply_count < 2; });
  EXPECT_EQ(reply_count, 2);
}

}  // namespace
}  // namespace uc::testing
