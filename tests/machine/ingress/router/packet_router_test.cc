// These tests use real nftables and conntrack. A machine, an outside client and two containers each
// run in a sandbox.
#include "machine/ingress/router/packet_router.h"

#include <poll.h>

#include <array>

#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "base/subprocess.h"
#include "machine/host/process/sockets.h"
#include "machine/network/firewall/firewall.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;

constexpr routes::RoutingTable::Port kTcp = {false, 7000};
constexpr routes::RoutingTable::Port kUdp = {true, 7000};
constexpr char kPublic[] = "192.0.2.1";
constexpr char kService[] = "240.1.2.3";

Ipv4Address Address(const std::string& text) { return *Ipv4Address::Parse(text); }
routes::Backend Replica(int number) {
  return {Address(absl::StrCat("10.210.0.", number + 2)), 8080};
}

bool Readable(const Fd& socket, int timeout_ms) {
  pollfd wait = {.fd = socket.get(), .events = POLLIN};
  return poll(&wait, 1, timeout_ms) == 1;
}

TEST(IsolationRuleBuilder, ListsThePeersOfLocalContainersIfAnyContainerIsUnreachable) {
  const Ipv4Address web = {1};
  const Ipv4Address api = {2};
  const Ipv4Address db = {3};
  routes::RoutingTable routes = {
      .networks = {{web, {"front"}}, {api, {"front", "back"}}, {db, {"back"}}}};
  routes.local_projects = {{api, "shop"}};
  router::IsolationRuleBuilder isolation;
  EXPECT_EQ(isolation.RulesFor(routes), firewall::PacketRules());
  routes.local_projects = {{web, "shop"}};
  EXPECT_EQ(isolation.RulesFor(routes),
            (firewall::PacketRules{.isolated = {web, api, db}, .groups = {{{web}, {web, api}}}}));
  routes.networks[api] = {"back"};
  routes.networks.erase(db);
  EXPECT_EQ(isolation.RulesFor(routes),
            (firewall::PacketRules{.isolated = {web, api}, .groups = {{{web}, {web}}}}));
}

// The parameter says whether bridged packets pass through the IP rules, which differs between
// Docker engines.
class PacketRouterTest : public ::testing::TestWithParam<int> {
 protected:
  struct World {
    Sandbox host;
    Sandbox visitor;
    std::array<Sandbox, 2> containers;
  };

  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("nft").ok() && FindProgram("iptables").ok(), "needs a firewall");
    world_ = std::make_unique<World>();
    ASSERT_OK(host().Shell(absl::Substitute(R"(
        ip link add uc-bridge up type bridge
        ip address add 10.210.0.1/24 dev uc-bridge
        ip link add eth0 up type veth peer name eth0 netns $0
        ip address add 192.0.2.1/24 dev eth0
        ip route add default via 192.0.2.9
        echo 1 >/proc/sys/net/ipv4/ip_forward
        [ ! -d /proc/sys/net/bridge ] || echo $1 >/proc/sys/net/bridge/bridge-nf-call-iptables
        iptables -P FORWARD DROP
        iptables -A FORWARD -i uc-bridge -j ACCEPT)",
                                            world_->visitor.network_path(), GetParam())));
    constexpr char kJoin[] =
        "ip address add $0/24 dev eth0; ip link set eth0 up; ip route add default via $1";
    ASSERT_OK(world_->visitor.Shell(absl::Substitute(kJoin, "192.0.2.9", kPublic)));
    for (const int n : {0, 1}) {
      const Sandbox& container = world_->containers[n];
      ASSERT_OK(host().Shell(absl::Substitute(
          "ip link add veth$0 up master uc-bridge type veth peer name eth0 netns $1", n,
          container.network_path())));
      ASSERT_OK(
          container.Shell(absl::Substitute(kJoin, Replica(n).address.ToString(), "10.210.0.1")));
      tcp_[n] = container.Run(
          [] { return process::Listen(process::SocketAddress({}, 8080), SOCK_STREAM).value(); });
      udp_[n] = container.Run(
          [] { return process::Listen(process::SocketAddress({}, 8080), SOCK_DGRAM).value(); });
    }
    host().Run([&] {
      firewall_ = firewall::Firewall::Start({.network = *Ipv4Prefix::Parse("10.210.0.0/16"),
                                             .subnet = *Ipv4Prefix::Parse("10.210.0.0/24"),
                                             .wireguard_port = 51820})
                      .value();
      router_ = std::make_unique<router::PacketRouter>(
          Address("10.210.0.1"),
          [this](const firewall::PacketRules& rules) { return firewall_->SetPacketRules(rules); });
    });
  }

  const Sandbox& host() const { return world_->host; }

  absl::Status Publish() {
    return host().Run([&] { return router_->SetRoutes(routes_); });
  }

  absl::Status AwaitDrain(int replica, absl::Duration timeout) {
    return host().Run(
        [&] { return router_->AwaitDrain({Replica(replica).address}, absl::Now() + timeout); });
  }

  static absl::StatusOr<Fd> Dial(const Sandbox& from, const std::string& address, uint16_t port,
                                 int type = SOCK_STREAM) {
    return from.Run(
        [&] { return process::Connect(process::SocketAddress(Address(address), port), type); });
  }

  // Connects, and returns the source address that the replica sees, or "nobody" if nothing arrives.
  std::string Arrival(const Sandbox& from, const std::string& address, uint16_t port, int replica,
                      int timeout_ms = 20'000) {
    const absl::StatusOr<Fd> caller = Dial(from, address, port, SOCK_STREAM | SOCK_NONBLOCK);
    if (!Readable(tcp_[replica], timeout_ms)) return "nobody";
    process::SocketAddress source;
    const Fd accepted(accept(tcp_[replica].get(), source.mutable_get(), source.mutable_size()));
    return source.ipv4().ToString();
  }

  absl::Status Balance(const std::vector<int>& replicas, bool hold = false) {
    routes::Balancer& balancer = routes_.balancers[Address(kService)] = {.hold = hold};
    for (const int replica : replicas) balancer.replicas.push_back(Replica(replica).address);
    return Publish();
  }

  // Sends `text` from one end of a connection, and returns what arrives at the other.
  static std::string Pass(const Fd& from, const std::string& text, const Fd& to) {
    EXPECT_OK(WriteAll(from.get(), text));
    std::string arrived(text.size(), '\0');
    // A signal can end even a read with MSG_WAITALL early.
    for (size_t have = 0; have < text.size() && Readable(to, 20'000);) {
      const ssize_t more = recv(to.get(), arrived.data() + have, text.size() - have, 0);
      if (more <= 0) break;
      have += more;
    }
    return arrived;
  }

  std::unique_ptr<World> world_;
  std::array<Fd, 2> tcp_;
  std::array<Fd, 2> udp_;
  routes::RoutingTable routes_;
  std::unique_ptr<firewall::Firewall> firewall_;
  std::unique_ptr<router::PacketRouter> router_;
};

TEST_P(PacketRouterTest, APortIsReachedFromEverywhereAndItsReplicasTakeTurns) {
  routes_.ports[kTcp] = {Replica(0)};
  ASSERT_OK(Publish());
  EXPECT_EQ(Arrival(world_->visitor, kPublic, 7000, 0), "192.0.2.9");
  EXPECT_EQ(Arrival(host(), kPublic, 7000, 0), kPublic);
  EXPECT_EQ(Arrival(host(), "127.0.0.1", 7000, 0), "10.210.0.1");
  EXPECT_EQ(Arrival(world_->containers[1], kPublic, 7000, 0), "10.210.0.1");
  EXPECT_EQ(Arrival(world_->containers[0], kPublic, 7000, 0), "10.210.0.1");
  EXPECT_FALSE(Dial(host(), "10.210.0.1", 7000).ok());

  routes_.ports[kTcp] = {Replica(0), Replica(1)};
  ASSERT_OK(Publish());
  for (const int replica : {0, 1, 0, 1}) {
    EXPECT_EQ(Arrival(world_->visitor, kPublic, 7000, replica), "192.0.2.9");
  }
}

TEST_P(PacketRouterTest, AConnectionOutlastsItsRouteAndIsWaitedFor) {
  routes_.ports[kTcp] = {Replica(0)};
  ASSERT_OK(Publish());
  ASSERT_OK_AND_ASSIGN(Fd caller, Dial(world_->visitor, kPublic, 7000));
  Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
  routes_.ports[kTcp] = {};
  ASSERT_OK(host().Shell("iptables -P INPUT DROP"));
  ASSERT_OK(Publish());
  EXPECT_THAT(Dial(world_->visitor, kPublic, 7000).status().message(),
              ::testing::HasSubstr("refused"));
  ASSERT_OK(WriteAll(caller.get(), "x"));
  EXPECT_TRUE(Readable(callee, 20'000));
  EXPECT_OK(AwaitDrain(1, absl::ZeroDuration()));
  EXPECT_THAT(AwaitDrain(0, absl::Milliseconds(1200)),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "10.210.0.2 are still open"));
  caller.Reset();
  callee.Reset();
  EXPECT_OK(AwaitDrain(0, absl::Minutes(1)));
}

TEST_P(PacketRouterTest, AUdpFlowFindsTheFirstReplicaAndLeavesOneThatIsUnrouted) {
  ASSERT_OK(Publish());
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->visitor, kPublic, 7000, SOCK_DGRAM));
  send(caller.get(), "x", 1, 0);
  // The socket becomes readable because the datagram is refused.
  ASSERT_TRUE(Readable(caller, 20'000));
  recv(caller.get(), nullptr, 0, MSG_DONTWAIT);
  for (const int replica : {0, 1}) {
    routes_.ports[kUdp] = {Replica(replica)};
    ASSERT_OK(Publish());
    ASSERT_OK(AwaitDrain(1 - replica, absl::Minutes(1)));
    send(caller.get(), "x", 1, 0);
    EXPECT_TRUE(Readable(udp_[replica], 20'000)) << replica;
  }
}

TEST_P(PacketRouterTest, AnotherProgramKeepsItsPort) {
  Fd other = host().Run(
      [] { return process::Listen(process::SocketAddress({}, 7000), SOCK_STREAM).value(); });
  routes_.ports[kTcp] = routes_.ports[kUdp] = {Replica(0)};
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kFailedPrecondition, "TCP port 7000 is taken"));
  EXPECT_FALSE(router_->Check({kTcp}).ok());
  EXPECT_OK(router_->Check({kUdp}));
  EXPECT_OK(Dial(world_->visitor, kPublic, 7000));
  EXPECT_TRUE(Readable(other, 20'000));
  other.Reset();
  EXPECT_OK(Publish());
  EXPECT_EQ(Arrival(world_->visitor, kPublic, 7000, 0), "192.0.2.9");
}

TEST_P(PacketRouterTest, ForwardingOpensNoLoopbackPortToContainers) {
  routes_.ports[kTcp] = {Replica(0)};
  ASSERT_OK(Publish());
  const process::SocketAddress loopback(Address("127.0.0.1"), 9000);
  const Fd listener = host().Run([&] { return process::Listen(loopback, SOCK_DGRAM).value(); });
  ASSERT_OK(world_->containers[0].Shell(
      "ip address flush dev lo; echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet"));
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[0], "127.0.0.1", 9000, SOCK_DGRAM));
  send(caller.get(), "x", 1, 0);
  EXPECT_FALSE(Readable(listener, 300));
}

TEST_P(PacketRouterTest, AnIsolationRuleStopsNeighboursButNotTheMachineOrAPublishedPort) {
  const Sandbox& neighbour = world_->containers[1];
  routes_.ports[kTcp] = {Replica(0)};
  routes_.local_projects = {{Replica(0).address, "shop"}, {Replica(1).address, "shop"}};
  routes_.networks = {{Replica(0).address, {"back"}}, {Replica(1).address, {"front"}}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Arrival(neighbour, "10.210.0.2", 8080, 0, 300), "nobody");
  EXPECT_EQ(Arrival(host(), "10.210.0.2", 8080, 0), "10.210.0.1");
  EXPECT_EQ(Arrival(neighbour, kPublic, 7000, 0), "10.210.0.1");

  ASSERT_OK(host().Shell("nft delete table bridge uc-routes; nft delete table ip uc-routes"));
  ASSERT_OK(host().Run([&] { return firewall_->Repair(); }));
  EXPECT_EQ(Arrival(neighbour, "10.210.0.2", 8080, 0, 300), "nobody");

  routes_.networks[Replica(1).address].insert("back");
  ASSERT_OK(Publish());
  EXPECT_EQ(Arrival(neighbour, "10.210.0.2", 8080, 0), "10.210.0.3");
}

TEST_P(PacketRouterTest, AServicesAddressIsReachedFromInsideAndItsReplicasTakeTurns) {
  ASSERT_OK(Balance({0}));
  EXPECT_EQ(Arrival(world_->containers[1], kService, 8080, 0), "10.210.0.3");
  EXPECT_EQ(Arrival(world_->containers[0], kService, 8080, 0), "10.210.0.1");
  EXPECT_EQ(Arrival(host(), kService, 8080, 0), "10.210.0.1");
  EXPECT_EQ(Arrival(world_->visitor, kService, 8080, 0, 300), "nobody");
  ASSERT_OK(Balance({0, 1}));
  for (const int replica : {0, 1, 0, 1})
    EXPECT_EQ(Arrival(host(), kService, 8080, replica), "10.210.0.1");
}

TEST_P(PacketRouterTest, WithNoReplicaAConnectionIsRefusedOrElseHeld) {
  const Sandbox& caller = world_->containers[1];
  ASSERT_OK(Balance({}));
  for (const Sandbox* from : {&caller, &host()})
    EXPECT_THAT(Dial(*from, kService, 8080).status().message(), ::testing::HasSubstr("refused"));
  ASSERT_OK(Balance({}, /*hold=*/true));
  ASSERT_OK_AND_ASSIGN(const Fd near, Dial(caller, kService, 8080, SOCK_STREAM | SOCK_NONBLOCK));
  ASSERT_OK_AND_ASSIGN(const Fd own, Dial(host(), kService, 8080, SOCK_STREAM | SOCK_NONBLOCK));
  ASSERT_OK(Balance({0}));
  for (int held = 0; held < 2; ++held) {
    ASSERT_TRUE(Readable(tcp_[0], 20'000));
    const Fd accepted(accept(tcp_[0].get(), nullptr, nullptr));
  }
}

TEST_P(PacketRouterTest, AnAttemptToConnectAndAUdpFlowLeaveAReplicaThatLostItsRoute) {
  ASSERT_OK(world_->containers[1].Shell("iptables -P INPUT DROP"));
  ASSERT_OK(Balance({1}));
  ASSERT_OK_AND_ASSIGN(const Fd tcp, Dial(host(), kService, 8080, SOCK_STREAM | SOCK_NONBLOCK));
  ASSERT_OK_AND_ASSIGN(const Fd udp, Dial(host(), kService, 8080, SOCK_DGRAM));
  send(udp.get(), "x", 1, 0);
  ASSERT_OK(Balance({0}));
  ASSERT_OK(AwaitDrain(1, absl::Minutes(1)));
  send(udp.get(), "x", 1, 0);
  EXPECT_TRUE(Readable(udp_[0], 20'000));
  EXPECT_TRUE(Readable(tcp_[0], 20'000));
}

TEST_P(PacketRouterTest, AServicesAddressIsNoWayAroundIsolation) {
  routes_.local_projects = {{Replica(0).address, "shop"}, {Replica(1).address, "shop"}};
  routes_.networks = {{Replica(0).address, {"back"}}, {Replica(1).address, {"front"}}};
  ASSERT_OK(Balance({0}));
  EXPECT_EQ(Arrival(world_->containers[1], kService, 8080, 0, 300), "nobody");
  EXPECT_NE(Arrival(world_->containers[0], kService, 8080, 0), "nobody");
  routes_.networks[Replica(1).address].insert("back");
  routes_.internal = {Replica(1).address};
  ASSERT_OK(Publish());
  EXPECT_NE(Arrival(world_->containers[1], kService, 8080, 0), "nobody");
}

TEST_P(PacketRouterTest, AChangeRewritesOneServiceAndARepairOnlyWhatIsDamaged) {
  const auto handle = [&] {
    return host().Shell("nft -a list chain ip uc-services balance").value_or("") +
           host().Shell("nft -a list table ip uc-services | grep ^table").value_or("");
  };
  for (uint32_t n = 1; n <= 100; ++n)
    routes_.balancers[routes::kServiceRange.At(n)] = {{Replica(1).address}};
  ASSERT_OK(Publish());
  const std::string before = handle();
  routes_.balancers.erase(routes::kServiceRange.At(1));
  routes_.balancers[routes::kServiceRange.At(2)] = {};
  ASSERT_OK(Balance({0}));
  ASSERT_OK(host().Run([&] { return firewall_->Repair(); }));
  EXPECT_EQ(handle(), before);

  ASSERT_OK(host().Shell("nft flush chain ip uc-services to-240.1.2.3"));
  ASSERT_OK(host().Run([&] { return firewall_->Repair(); }));
  EXPECT_EQ(Arrival(host(), kService, 8080, 0), "10.210.0.1");
  ASSERT_OK(host().Shell("nft delete table ip uc-services"));
  ASSERT_OK(Balance({1}));
  EXPECT_EQ(Arrival(host(), kService, 8080, 1), "10.210.0.1");
}

TEST_P(PacketRouterTest, ADrainWaitsForASilentRequestButNotForAnIdleConnection) {
  ASSERT_OK(Balance({0}));
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[1], kService, 8080));
  const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
  ASSERT_OK(Balance({1}));
  ASSERT_EQ(Pass(caller, "query", callee), "query");
  EXPECT_THAT(AwaitDrain(0, absl::Milliseconds(1200)),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "still open"));
  ASSERT_EQ(Pass(callee, "result", caller), "result");
  EXPECT_OK(AwaitDrain(0, absl::Minutes(1)));
}

TEST_P(PacketRouterTest, ADrainTellsAnHttpCallerToReconnect) {
  routes_.ports[kTcp] = {Replica(0)};
  ASSERT_OK(Balance({0}));
  const std::vector<std::tuple<const Sandbox*, std::string, uint16_t>> ways = {
      {&world_->containers[1], kService, 8080},
      {&world_->containers[1], "10.210.0.2", 8080},
      {&host(), kService, 8080},
      {&world_->visitor, kPublic, 7000}};
  const std::string request = "GET / HTTP/1.1\r\n\r\n";
  const std::string head = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n";
  for (const auto& [from, address, port] : ways) {
    for (const std::string& body : {std::string("odd"), std::string(5000, 'x')}) {
      ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(*from, address, port));
      const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
      ASSERT_EQ(Pass(caller, request, callee), request);
      ASSERT_EQ(Pass(callee, head + body, caller), head + body);
      ASSERT_EQ(Pass(caller, request, callee), request);
      ASSERT_FALSE(AwaitDrain(0, absl::ZeroDuration()).ok());
      const std::string arrived = Pass(callee, head + body, caller);
      EXPECT_EQ(arrived.substr(0, head.size()),
                "HTTP/1.1 200 OK\r\nConnection:      close\r\n\r\n");
      EXPECT_TRUE(arrived.substr(head.size()) == body) << address;
    }
  }
}

TEST_P(PacketRouterTest, ADrainInShortSlicesSeesThatAConnectionIsIdle) {
  ASSERT_OK(Balance({0}));
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[1], kService, 8080));
  const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
  int slices = 0;
  while (!AwaitDrain(0, absl::Milliseconds(300)).ok()) ASSERT_LT(++slices, 50);
  EXPECT_OK(AwaitDrain(0, absl::ZeroDuration()));
  ASSERT_EQ(Pass(caller, "query", callee), "query");
  EXPECT_FALSE(AwaitDrain(0, absl::ZeroDuration()).ok());
}

TEST_P(PacketRouterTest, ADrainLeavesTunnelsAndOtherProtocolsAlone) {
  ASSERT_OK(Balance({0}));
  const std::string request = "GET / HTTP/1.1\r\n\r\n";
  const std::string response = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n";
  const std::vector<std::pair<std::string, std::string>> openings = {
      {"CONNECT example.com:80 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"},
      {request, "HTTP/1.1 101 Switching Protocols\r\n\r\n"},
      {"hello", "ok"}};
  for (const auto& [question, answer] : openings) {
    ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[1], kService, 8080));
    const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
    ASSERT_EQ(Pass(caller, question, callee), question);
    ASSERT_EQ(Pass(callee, answer, caller), answer);
    ASSERT_EQ(Pass(caller, request, callee), request);
    ASSERT_FALSE(AwaitDrain(0, absl::ZeroDuration()).ok());
    EXPECT_EQ(Pass(callee, response, caller), response) << question;
  }
}

TEST_P(PacketRouterTest, ADrainLeavesABodyThatLooksLikeAResponseAlone) {
  ASSERT_OK(Balance({0}));
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[1], kService, 8080));
  const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
  ASSERT_EQ(Pass(caller, "GET", callee), "GET");
  // With MSG_MORE the head leaves without the flag PSH, as that of a long response does.
  std::string head = "HTTP/1.1 200 OK\r\n\r\n";
  ASSERT_EQ(send(callee.get(), head.data(), head.size(), MSG_MORE), std::ssize(head));
  ASSERT_EQ(recv(caller.get(), head.data(), head.size(), MSG_WAITALL), std::ssize(head));
  ASSERT_FALSE(AwaitDrain(0, absl::ZeroDuration()).ok());
  const std::string body = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n";
  EXPECT_EQ(Pass(callee, body, caller), body);
}

TEST_P(PacketRouterTest, AServicesAddressWorksOnAKernelThatCanNeitherLogNorFilterABridge) {
  const ScratchFolder folder;
  const std::string path = std::getenv("PATH");
  const std::string nft = folder.path() + "/nft";
  ASSERT_OK(host().Shell(absl::Substitute(R"(cat >$0 <<'END'
#!/bin/sh
[ "$$1" = -f ] || exec $1 "$$@"
script=$$(cat)
case $$script in *'log group'* | *'table bridge'*) exit 1 ;; esac
printf '%s\n' "$$script" | $1 -f -
END
chmod +x $0)",
                                          nft, FindProgram("nft").value())));
  setenv("PATH", absl::StrCat(folder.path(), ":", path).c_str(), 1);
  EXPECT_OK(Balance({0}));
  EXPECT_OK(host().Run([&] { return firewall_->Repair(); }));
  EXPECT_FALSE(host().Shell("nft list chain ip uc-services head").ok());
  EXPECT_NE(Arrival(world_->containers[1], kService, 8080, 0), "nobody");
  router_.reset();
  firewall_.reset();
  setenv("PATH", path.c_str(), 1);
}

TEST_P(PacketRouterTest, AResponseStillArrivesIfTheDaemonStopsDuringADrain) {
  ASSERT_OK(Balance({0}));
  ASSERT_OK_AND_ASSIGN(const Fd caller, Dial(world_->containers[1], kService, 8080));
  const Fd callee(accept(tcp_[0].get(), nullptr, nullptr));
  ASSERT_EQ(Pass(caller, "GET", callee), "GET");
  ASSERT_FALSE(AwaitDrain(0, absl::ZeroDuration()).ok());
  router_.reset();
  firewall_.reset();
  const std::string response = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n";
  EXPECT_EQ(Pass(callee, response, caller), response);
}

INSTANTIATE_TEST_SUITE_P(BridgeNetfilter, PacketRouterTest, ::testing::Values(0, 1));

}  // namespace
}  // namespace uc::testing
