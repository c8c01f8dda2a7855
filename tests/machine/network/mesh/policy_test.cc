#include <random>

#include "machine/network/firewall/firewall_rules.h"
#include "machine/network/mesh/endpoint_memory.h"
#include "machine/network/mesh/link_keeper.h"
#include "machine/network/mesh/peers.h"
#include "machine/network/mesh/wireguard.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;
using Action = LinkKeeper::Step::Action;

Ipv4Prefix Prefix(const char* text) { return *Ipv4Prefix::Parse(text); }

class LinkKeeperTest : public ::testing::Test {
 protected:
  LinkKeeperTest() { keeper_.SetEndpoints({"a", "b"}); }

  // Advances to the selector's next check, and applies its decision to the link as WireGuard would.
  LinkKeeper::Step Look() {
    now_ = std::max(now_, keeper_.next_look());
    const LinkKeeper::Step step = keeper_.Look(link_, now_);
    if (step.action == Action::kDial) link_ = {.endpoint = step.endpoint};
    return step;
  }

  void HearFrom(const std::string& endpoint) {
    link_.endpoint = endpoint;
    link_.last_handshake = now_;
    link_.received_bytes += 32;
  }

  LinkKeeper keeper_{"", absl::Seconds(1)};
  MeshLink link_;
  absl::Time now_ = absl::UnixEpoch();
};

TEST_F(LinkKeeperTest, RotatesUntilAHandshake) {
  EXPECT_EQ(keeper_.Begin(now_), "a");
  EXPECT_EQ(keeper_.Look(link_, now_).action, Action::kNone);
  EXPECT_EQ(Look().endpoint, "b");
  EXPECT_EQ(Look().endpoint, "a");
  HearFrom("a");
  EXPECT_EQ(Look().action, Action::kNone);
  EXPECT_EQ(keeper_.next_look() - now_, LinkKeeper::kRestInterval);
}

TEST_F(LinkKeeperTest, LeavesARoamedEndpointThatAnswersProbes) {
  HearFrom("roamed");
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(Look().action, Action::kNone);
    keeper_.SetEndpoints({std::to_string(round)});
    EXPECT_EQ(Look().action, Action::kProbe);
    HearFrom("roamed");
  }
}

TEST_F(LinkKeeperTest, RotatesAgainFromTheLastWorkingEndpointWhenTheLinkDies) {
  HearFrom("roamed");
  Look();
  EXPECT_EQ(Look().action, Action::kProbe);
  for (const char* endpoint : {"roamed", "a", "b", "roamed"}) EXPECT_EQ(Look().endpoint, endpoint);
}

TEST_F(LinkKeeperTest, GivesAHalfDoneHandshakeTimeAndThenCallsBack) {
  keeper_.Begin(now_);
  link_ = {.endpoint = "caller", .received_bytes = 148};
  EXPECT_EQ(Look().action, Action::kNone);
  EXPECT_EQ(Look().endpoint, "caller");
}

TEST_F(LinkKeeperTest, OnlyWaitsForAPeerWithNoEndpoint) {
  keeper_.SetEndpoints({});
  EXPECT_EQ(keeper_.Begin(now_), "");
  EXPECT_EQ(Look().action, Action::kNone);
}

TEST_F(LinkKeeperTest, SlowsDownUntilThePeerHasNewEndpoints) {
  keeper_.Begin(now_);
  for (int dial = 0; dial < LinkKeeper::kQuickDials; ++dial) Look();
  EXPECT_EQ(keeper_.next_look() - now_, LinkKeeper::kSlowDialInterval);
  keeper_.SetEndpoints({"c"});
  EXPECT_EQ(keeper_.Look(link_, now_).endpoint, "c");
  EXPECT_EQ(keeper_.next_look() - now_, absl::Seconds(1));
}

TEST(PeersTest, EndpointsAreAddressesWithPorts) {
  for (const char* good : {"192.0.2.1:51820", "[2001:db8::1]:1"})
    EXPECT_OK(CheckMeshEndpoint(good));
  for (const char* bad : {"", "192.0.2.1", "192.0.2.1:0", "192.0.2.1:65536", "192.0.2.1:+1",
                          "example.com:1", "2001:db8::1:1", "[]:1", "[:1", "192.0.2.1:1 remove"}) {
    EXPECT_THAT(CheckMeshEndpoint(bad), StatusIs(absl::StatusCode::kInvalidArgument, "IPV4:PORT"))
        << bad;
  }
}

TEST(PeersTest, ClashesAreRefusedButAnEvictedPeerGivesWay) {
  const auto usable = [](const std::vector<MeshPeer>& peers) {
    return UsablePeers(peers, Prefix("10.210.0.0/16"), Prefix("10.210.0.0/24"));
  };
  const MeshPeer member = {GenerateMeshKeys().public_key, Prefix("10.210.1.0/24")};
  const std::string other_key = GenerateMeshKeys().public_key;
  for (const MeshPeer& bad : std::vector<MeshPeer>{{other_key, member.subnet},
                                                   {other_key, Prefix("10.210.0.0/24")},
                                                   {other_key, Prefix("10.9.0.0/24")},
                                                   {member.public_key, Prefix("10.210.2.0/24")},
                                                   {"remove", Prefix("10.210.2.0/24")}}) {
    EXPECT_THAT(usable({member, bad}),
                StatusIs(absl::StatusCode::kInvalidArgument, bad.subnet.ToString()));
  }
  ASSERT_OK_AND_ASSIGN(const auto peers, usable({{other_key, member.subnet, {}, true}, member}));
  EXPECT_THAT(peers, ElementsAre(member));
}

TEST(EndpointMemoryTest, OutlastsTheObjectButNotANewerFormat) {
  const testing::ScratchFolder folder;
  const std::string path = folder.path() + "/endpoints";
  ASSERT_OK(EndpointMemory(path).Save({{"key", "192.0.2.1:7"}}));
  EXPECT_EQ(EndpointMemory(path).Of("key"), "192.0.2.1:7");
  folder.Write("endpoints", "version 2\nkey 192.0.2.1:7\n");
  EXPECT_EQ(EndpointMemory(path).Of("key"), "");
}

TEST(IptablesRulesTest, AJumpBehindDockersReturnMovesUp) {
  const std::string repairs =
      IptablesRepairs({.network = Prefix("10.210.0.0/16"), .subnet = Prefix("10.210.0.0/24")},
                      "*nat\n-A FORWARD -j UC-FORWARD\nCOMMIT\n"
                      "*filter\n:DOCKER-USER - [0:0]\n-A INPUT -j UC-INPUT\n"
                      "-A DOCKER-USER -j RETURN\n-A DOCKER-USER -j UC-FORWARD\nCOMMIT\n");
  EXPECT_THAT(repairs, HasSubstr("-D DOCKER-USER -j UC-FORWARD\n-I DOCKER-USER 1 -j UC-FORWARD\n"));
  EXPECT_THAT(repairs, HasSubstr("-I FORWARD 1"));
  EXPECT_THAT(repairs, Not(HasSubstr("-I INPUT")));
  EXPECT_THAT(repairs, Not(HasSubstr("-N DOCKER-USER")));
}

constexpr char kDump[] =
    "SECRET\tPUBLIC\t51820\toff\n"
    "one\t(none)\t192.0.2.1:7\t10.210.1.0/24\t1700000000\t5\t6\t25\n"
    "two\t(none)\t(none)\t(none)\t0\t0\t0\toff\n";

TEST(WireGuardDumpTest, IsRead) {
  ASSERT_OK_AND_ASSIGN(WireGuardState state, ParseWireGuardDump(kDump));
  EXPECT_EQ(state.port, 51820);
  EXPECT_EQ(state.peers["one"].link.endpoint, "192.0.2.1:7");
  EXPECT_EQ(state.peers["one"].link.received_bytes, 5);
  EXPECT_EQ(state.peers["two"].link.endpoint, "");
  EXPECT_EQ(state.peers["two"].link.last_handshake, absl::InfinitePast());
}

TEST(WireGuardDumpTest, DamageNeverPutsTheKeyInAnError) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string dump = kDump;
    dump.erase(random() % dump.size(), random() % 20);
    const absl::Status status = ParseWireGuardDump(dump).status();
    refused += status.ok() ? 0 : 1;
    EXPECT_THAT(status.ToString(), Not(HasSubstr("SECRET")));
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace uc
