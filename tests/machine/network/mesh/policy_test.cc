#include <random>

#include "machine/network/mesh/endpoint_cache.h"
#include "machine/network/mesh/endpoint_selector.h"
#include "machine/network/mesh/keys.h"
#include "machine/network/mesh/peers.h"
#include "machine/network/mesh/wireguard.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;
using Action = mesh::EndpointSelector::Decision::Action;

Ipv4Prefix Prefix(const char* text) { return *Ipv4Prefix::Parse(text); }

class EndpointSelectorTest : public ::testing::Test {
 protected:
  EndpointSelectorTest() { selector_.SetEndpoints({"a", "b"}); }

  // Advances to the selector's next check, and applies its decision to the link as WireGuard would.
  mesh::EndpointSelector::Decision Observe() {
    now_ = std::max(now_, selector_.next_check());
    const mesh::EndpointSelector::Decision decision = selector_.Observe(link_, now_);
    if (decision.action == Action::kDial) link_ = {.endpoint = decision.endpoint};
    return decision;
  }

  void HearFrom(const std::string& endpoint) {
    link_.endpoint = endpoint;
    link_.last_handshake = now_;
    link_.received_bytes += 32;
  }

  mesh::EndpointSelector selector_{"", absl::Seconds(1)};
  mesh::LinkStatus link_;
  absl::Time now_ = absl::UnixEpoch();
};

TEST_F(EndpointSelectorTest, RotatesUntilAHandshake) {
  EXPECT_EQ(selector_.FirstDial(now_), "a");
  EXPECT_EQ(selector_.Observe(link_, now_).action, Action::kNone);
  EXPECT_EQ(Observe().endpoint, "b");
  EXPECT_EQ(Observe().endpoint, "a");
  HearFrom("a");
  EXPECT_EQ(Observe().action, Action::kNone);
  EXPECT_EQ(selector_.next_check() - now_, mesh::EndpointSelector::kCheckInterval);
}

TEST_F(EndpointSelectorTest, KeepsARoamedEndpointThatAnswersProbes) {
  HearFrom("roamed");
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(Observe().action, Action::kNone);
    selector_.SetEndpoints({std::to_string(round)});
    EXPECT_EQ(Observe().action, Action::kProbe);
    HearFrom("roamed");
  }
}

TEST_F(EndpointSelectorTest, RotatesAgainFromTheLastWorkingEndpointWhenTheLinkDies) {
  HearFrom("roamed");
  Observe();
  EXPECT_EQ(Observe().action, Action::kProbe);
  for (const char* endpoint : {"roamed", "a", "b", "roamed"})
    EXPECT_EQ(Observe().endpoint, endpoint);
}

TEST_F(EndpointSelectorTest, GivesAHalfDoneHandshakeTimeAndThenCallsBack) {
  selector_.FirstDial(now_);
  link_ = {.endpoint = "caller", .received_bytes = 148};
  EXPECT_EQ(Observe().action, Action::kNone);
  EXPECT_EQ(Observe().endpoint, "caller");
}

TEST_F(EndpointSelectorTest, OnlyWaitsForAPeerWithNoEndpoint) {
  selector_.SetEndpoints({});
  EXPECT_EQ(selector_.FirstDial(now_), "");
  EXPECT_EQ(Observe().action, Action::kNone);
}

TEST_F(EndpointSelectorTest, SlowsDownUntilThePeerHasNewEndpoints) {
  selector_.FirstDial(now_);
  for (int dial = 0; dial < mesh::EndpointSelector::kQuickDials; ++dial) Observe();
  EXPECT_EQ(selector_.next_check() - now_, mesh::EndpointSelector::kSlowDialInterval);
  selector_.SetEndpoints({"c"});
  EXPECT_EQ(selector_.Observe(link_, now_).endpoint, "c");
  EXPECT_EQ(selector_.next_check() - now_, absl::Seconds(1));
}

TEST(PeersTest, EndpointsAreAddressesWithPorts) {
  for (const char* good : {"192.0.2.1:51820", "[2001:db8::1]:1"})
    EXPECT_OK(mesh::CheckEndpoint(good));
  for (const char* bad : {"", "192.0.2.1", "192.0.2.1:0", "192.0.2.1:65536", "192.0.2.1:+1",
                          "example.com:1", "2001:db8::1:1", "[]:1", "[:1", "192.0.2.1:1 remove"}) {
    EXPECT_THAT(mesh::CheckEndpoint(bad), StatusIs(absl::StatusCode::kInvalidArgument, "IPV4:PORT"))
        << bad;
  }
}

TEST(PeersTest, ClashesAreRefusedButAnEvictedPeerGivesWay) {
  const auto usable = [](const std::vector<mesh::Peer>& peers) {
    return mesh::UsablePeers(peers, Prefix("10.210.0.0/16"), Prefix("10.210.0.0/24"));
  };
  const mesh::Peer member = {mesh::GenerateKeyPair().public_key, Prefix("10.210.1.0/24")};
  const std::string other_key = mesh::GenerateKeyPair().public_key;
  for (const mesh::Peer& bad : std::vector<mesh::Peer>{{other_key, member.subnet},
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

TEST(EndpointCacheTest, PersistsEndpointsAndIgnoresANewerFormat) {
  const testing::ScratchFolder folder;
  const std::string path = folder.path() + "/endpoints";
  ASSERT_OK(mesh::EndpointCache(path).Save({{"key", "192.0.2.1:7"}}));
  EXPECT_EQ(mesh::EndpointCache(path).Lookup("key"), "192.0.2.1:7");
  folder.Write("endpoints", "version 2\nkey 192.0.2.1:7\n");
  EXPECT_EQ(mesh::EndpointCache(path).Lookup("key"), "");
}

constexpr char kDump[] =
    "SECRET\tPUBLIC\t51820\toff\n"
    "one\t(none)\t192.0.2.1:7\t10.210.1.0/24\t1700000000\t5\t6\t25\n"
    "two\t(none)\t(none)\t(none)\t0\t0\t0\toff\n";

TEST(WireGuardDumpTest, IsRead) {
  ASSERT_OK_AND_ASSIGN(mesh::WireGuardState state, mesh::ParseWireGuardDump(kDump));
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
    const absl::Status status = mesh::ParseWireGuardDump(dump).status();
    refused += status.ok() ? 0 : 1;
    EXPECT_THAT(status.ToString(), Not(HasSubstr("SECRET")));
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace uc
