// Tests the mesh between sandboxes, with real WireGuard, nftables and iptables.
#include "machine/network/mesh/mesh.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/fsuid.h>

#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/sockets.h"
#include "machine/network/firewall/host_rules.h"
#include "machine/network/interfaces/host_network.h"
#include "machine/network/mesh/keys.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using testing::Eventually;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Sandbox;

constexpr uid_t kNobody = 65534;
constexpr char kNotReached[] = "";

Ipv4Address Address(const std::string& text) { return *Ipv4Address::Parse(text); }
Ipv4Prefix Prefix(const std::string& text) { return *Ipv4Prefix::Parse(text); }

// An attempt to connect from one sandbox to an address in another, as the given user.
struct Call {
  const Sandbox& from;
  const Sandbox& to;
  std::string address;
  uint16_t port = 8080;
  int type = SOCK_STREAM;
  uid_t user = 0;
};

// Retries the bind, because the previous listener can outlive its close in a child that a mesh has
// forked and that has not yet called exec.
Fd AwaitListener(const process::SocketAddress& address, int type) {
  absl::StatusOr<Fd> listener;
  Eventually([&] { return (listener = process::Listen(address, type)).ok(); });
  return std::move(listener).value();
}

// Returns the source address that the listener sees, or kNotReached if nothing arrives.
std::string SourceOf(const Call& call, int timeout_ms = 300) {
  const process::SocketAddress target(Address(call.address), call.port);
  const Fd listener = call.to.Run([&] { return AwaitListener(target, call.type); });
  const absl::StatusOr<Fd> caller = call.from.Run([&] {
    setfsuid(call.user);
    return process::Connect(target, call.type | SOCK_NONBLOCK);
  });
  if (!caller.ok()) return kNotReached;
  if (call.type == SOCK_DGRAM) send(caller->get(), "x", 1, 0);
  pollfd arrival = {.fd = listener.get(), .events = POLLIN};
  if (poll(&arrival, 1, timeout_ms) != 1) return kNotReached;
  process::SocketAddress source;
  if (call.type == SOCK_DGRAM) {
    recvfrom(listener.get(), nullptr, 0, 0, source.mutable_get(), source.mutable_size());
  } else {
    const Fd accepted(accept(listener.get(), source.mutable_get(), source.mutable_size()));
  }
  return source.ipv4().ToString();
}

// Retries SourceOf, for calls that should get through however slow the test machine is.
std::string AwaitSourceOf(const Call& call) {
  std::string source;
  Eventually([&] { return (source = SourceOf(call, 100)) != kNotReached; });
  return source;
}

// Machine N has 192.0.2.N, the subnet 10.210.N.0/24, and a container at .2 behind a bridge.
struct Machine {
  explicit Machine(int n) : number(n) {
    EXPECT_OK(host.Shell(absl::Substitute(R"(
        ip link add uc-bridge type bridge
        ip address add 10.210.$0.1/24 dev uc-bridge
        ip link add veth0 type veth peer name eth0 netns $1
        ip link set veth0 master uc-bridge up
        ip link set uc-bridge up
        echo 1 >/proc/sys/net/ipv4/ip_forward)",
                                          n, container.network_path())));
    EXPECT_OK(container.Shell(absl::Substitute(R"(
        ip address add 10.210.$0.2/24 dev eth0
        ip link set eth0 up
        ip route add default via 10.210.$0.1)",
                                               n)));
  }

  ~Machine() {
    mesh.reset();
    EXPECT_OK(host.Run([&] { return mesh::Mesh::Remove(host.folders()); }));
  }

  mesh::Peer AsPeer() const {
    return {.public_key = keys.public_key,
            .subnet = Prefix(absl::Substitute("10.210.$0.0/24", number)),
            .endpoints = {absl::Substitute("192.0.2.$0:51820", number)}};
  }

  absl::Status Start(const std::vector<mesh::Peer>& peers) {
    mesh.reset();
    UC_ASSIGN_OR_RETURN(mesh, host.Run([&] {
      return mesh::Mesh::Start({.folders = host.folders(),
                                .private_key = keys.private_key,
                                .network = Prefix("10.210.0.0/16"),
                                .subnet = AsPeer().subnet,
                                .port = 51820,
                                .peers = peers});
    }));
    return absl::OkStatus();
  }

  absl::Status SetPeers(const std::vector<mesh::Peer>& peers) {
    return host.Run([&] { return mesh->SetPeers(peers); });
  }

  std::vector<mesh::LinkStatus> Links() {
    return host.Run([&] { return mesh->Links().value(); });
  }

  int number;
  mesh::KeyPair keys = mesh::GenerateKeyPair();
  Sandbox host;
  Sandbox container;
  std::unique_ptr<mesh::Mesh> mesh;
};

class MeshTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    for (const char* program : {"wg", "wireguard-go", "nft", "iptables-nft", "iptables-legacy"}) {
      REQUIRE_OR_SKIP(FindProgram(program).ok(), std::string("needs ") + program);
    }
    a_ = std::make_unique<Machine>(1);
    b_ = std::make_unique<Machine>(2);
    ASSERT_OK(a_->host.Shell("ip link add eth0 type veth peer name eth0 netns " +
                             b_->host.network_path()));
    ASSERT_OK(a_->host.Shell("ip address add 192.0.2.1/24 dev eth0; ip link set eth0 up"));
    ASSERT_OK(b_->host.Shell("ip address add 192.0.2.2/24 dev eth0; ip link set eth0 up"));
  }

  void Join() {
    ASSERT_OK(a_->Start({b_->AsPeer()}));
    ASSERT_OK(b_->Start({a_->AsPeer()}));
    ASSERT_EQ(AwaitSourceOf(DaemonCall()), "10.210.1.1");
  }

  Call DaemonCall() const { return {a_->host, b_->host, "10.210.2.1", ports::kPeerPort}; }
  Call ContainerCall() const { return {a_->container, b_->container, "10.210.2.2"}; }

  std::unique_ptr<Machine> a_;
  std::unique_ptr<Machine> b_;
};

// The rules that Docker writes when it starts, on a host whose firewall lets nothing in.
constexpr char kDockerOnIptables[] = R"(
    $0 -P INPUT DROP
    $0 -P FORWARD DROP
    $0 -N DOCKER-USER || true
    $0 -A DOCKER-USER -j RETURN
    $0 -I FORWARD -o uc-bridge -j DROP
    $0 -I FORWARD -j DOCKER-USER
    $0 -t nat -I POSTROUTING -s 10.210.0.0/16 ! -o uc-bridge -j MASQUERADE)";
constexpr char kDockerOnNftables[] = R"(
    iptables -P INPUT DROP
    iptables -P FORWARD DROP
    nft 'add table ip docker
         add chain ip docker nat { type nat hook postrouting priority srcnat; }
         add rule ip docker nat ip saddr 10.210.0.0/16 oifname != uc-bridge masquerade')";

class MeshFirewallTest : public MeshTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(MeshFirewallTest, ContainersKeepTheirAddressesWhetherDockerStartsFirstOrLast) {
  ASSERT_OK(a_->host.Shell(GetParam()));
  ASSERT_NO_FATAL_FAILURE(Join());
  ASSERT_OK(b_->host.Shell(GetParam()));
  ASSERT_OK(b_->host.Run([&] { return b_->mesh->RepairFirewall(); }));

  EXPECT_EQ(AwaitSourceOf(ContainerCall()), "10.210.1.2");
  EXPECT_EQ(AwaitSourceOf({b_->container, a_->container, "10.210.1.2"}), "10.210.2.2");
  EXPECT_EQ(AwaitSourceOf({a_->host, b_->container, "10.210.2.2"}), "10.210.1.1");
  EXPECT_EQ(AwaitSourceOf(DaemonCall()), "10.210.1.1");
  EXPECT_EQ(AwaitSourceOf({a_->container, a_->host, "10.210.1.1", 53, SOCK_DGRAM}), "10.210.1.2");

  const Call public_call = {a_->container, a_->host, "192.0.2.1", 443};
  EXPECT_EQ(SourceOf(public_call), kNotReached);
  ASSERT_OK(a_->host.Run([&] { return a_->mesh->SetPublicPorts({443}); }));
  EXPECT_EQ(AwaitSourceOf(public_call), "10.210.1.2");
}

TEST_P(MeshFirewallTest, AContainerReachesTheOutsideAndTheMeshAfterAFlush) {
  ASSERT_OK(a_->host.Shell(GetParam()));
  ASSERT_NO_FATAL_FAILURE(Join());
  ASSERT_OK(a_->host.Shell(R"(nft flush ruleset
                              iptables-legacy -F; iptables-legacy -t nat -F
                              iptables-nft -P FORWARD DROP)"));
  EXPECT_EQ(AwaitSourceOf({a_->container, b_->host, "192.0.2.2"}), "192.0.2.1");
  EXPECT_EQ(AwaitSourceOf(ContainerCall()), "10.210.1.2");
}

INSTANTIATE_TEST_SUITE_P(Backends, MeshFirewallTest,
                         ::testing::Values(absl::Substitute(kDockerOnIptables, "iptables-nft"),
                                           absl::Substitute(kDockerOnIptables, "iptables-legacy"),
                                           kDockerOnNftables));

TEST_F(MeshTest, AFlushOfLegacyIptablesIsNoticedThoughItSendsNoNotice) {
  ASSERT_OK(a_->host.Shell(absl::Substitute(kDockerOnIptables, "iptables-legacy")));
  ASSERT_OK(a_->host.Shell(
      "iptables-legacy -t nat -N DOCKER; iptables-legacy -t nat -A PREROUTING -j DOCKER"));
  ASSERT_NO_FATAL_FAILURE(Join());
  ASSERT_OK(a_->host.Shell("iptables-legacy -F; iptables-legacy -t nat -F"));
  EXPECT_EQ(AwaitSourceOf({a_->container, b_->host, "192.0.2.2"}), "192.0.2.1");
  EXPECT_EQ(AwaitSourceOf(ContainerCall()), "10.210.1.2");
  EXPECT_TRUE(a_->mesh->HasLostDockerNat());
}

TEST_F(MeshTest, OnlyRootOnMachinesReachesTheControlPorts) {
  ASSERT_NO_FATAL_FAILURE(Join());
  for (const uint16_t port : {ports::kPeerPort, ports::kStoreClientPort, ports::kStorePeerPort}) {
    for (const Sandbox* host : {&a_->host, &b_->host}) {
      EXPECT_NE(AwaitSourceOf({*host, b_->host, "10.210.2.1", port}), kNotReached);
      EXPECT_EQ(SourceOf({*host, b_->host, "10.210.2.1", port, SOCK_STREAM, kNobody}), kNotReached);
    }
    EXPECT_EQ(SourceOf({a_->container, b_->host, "10.210.2.1", port}), kNotReached);
    EXPECT_EQ(SourceOf({b_->container, b_->host, "10.210.2.1", port}), kNotReached);
  }

  // This sandbox is a container on another Docker network, which is masqueraded as its machine.
  const Sandbox other;
  ASSERT_OK(a_->host.Shell(absl::Substitute(R"(
      ip link add docker0 type veth peer name eth0 netns $0
      ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up
      iptables -t nat -A POSTROUTING -s 172.17.0.0/16 -j MASQUERADE)",
                                            other.network_path())));
  ASSERT_OK(other.Shell(R"(ip address add 172.17.0.2/16 dev eth0; ip link set eth0 up
                           ip route add default via 172.17.0.1)"));
  EXPECT_EQ(AwaitSourceOf({other, b_->host, "192.0.2.2"}), "192.0.2.1");
  EXPECT_EQ(SourceOf({other, b_->host, "10.210.2.1", ports::kPeerPort}), kNotReached);
  EXPECT_EQ(SourceOf({other, a_->host, "10.210.1.1", ports::kPeerPort}), kNotReached);
}

TEST_F(MeshTest, AContainerCannotPassForAMachine) {
  ASSERT_NO_FATAL_FAILURE(Join());
  const Call call = {b_->container, b_->host, "10.210.2.1", 9000, SOCK_DGRAM};
  ASSERT_OK(b_->host.Shell("for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$f; done"));
  EXPECT_EQ(AwaitSourceOf(call), "10.210.2.2");
  ASSERT_OK(b_->container.Shell(R"(ip address add 10.210.1.1/32 dev eth0
                                   ip route add 10.210.2.1 dev eth0 src 10.210.1.1)"));
  EXPECT_EQ(SourceOf(call), kNotReached);
}

TEST_F(MeshTest, DnsIsForTheMachineAndItsOwnContainers) {
  ASSERT_NO_FATAL_FAILURE(Join());
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {
    EXPECT_EQ(AwaitSourceOf({b_->container, b_->host, "10.210.2.1", 53, type}), "10.210.2.2");
    EXPECT_EQ(AwaitSourceOf({b_->host, b_->host, "10.210.2.1", 53, type, kNobody}), "10.210.2.1");
    EXPECT_EQ(SourceOf({a_->container, b_->host, "10.210.2.1", 53, type}), kNotReached);
  }
  Call ingress = {b_->host, b_->host, "10.210.2.1", ports::kIngressDnsPort, SOCK_DGRAM};
  EXPECT_EQ(AwaitSourceOf(ingress), "10.210.2.1");
  ingress.user = kNobody;
  EXPECT_EQ(SourceOf(ingress), kNotReached);
  EXPECT_EQ(SourceOf({b_->container, b_->host, "10.210.2.1", ports::kIngressDnsPort, SOCK_DGRAM}),
            kNotReached);
}

TEST_F(MeshTest, AnEvictedPeerReachesOnlyTheDaemonAndARemovedOneNothing) {
  ASSERT_NO_FATAL_FAILURE(Join());
  mesh::Peer evicted = a_->AsPeer();
  evicted.daemon_only = true;
  ASSERT_OK(b_->SetPeers({evicted}));
  EXPECT_EQ(AwaitSourceOf(DaemonCall()), "10.210.1.1");
  EXPECT_EQ(AwaitSourceOf({b_->host, a_->host, "10.210.1.1", ports::kPeerPort}), "10.210.2.1");
  EXPECT_EQ(SourceOf({a_->host, b_->host, "10.210.2.1", ports::kStorePeerPort}), kNotReached);
  EXPECT_EQ(SourceOf({b_->host, a_->host, "10.210.1.1", ports::kStorePeerPort}), kNotReached);
  EXPECT_EQ(SourceOf({a_->host, b_->container, "10.210.2.2"}), kNotReached);
  EXPECT_EQ(SourceOf(ContainerCall()), kNotReached);

  ASSERT_OK(b_->SetPeers({a_->AsPeer()}));
  EXPECT_EQ(AwaitSourceOf(ContainerCall()), "10.210.1.2");
  ASSERT_OK(b_->SetPeers({}));
  EXPECT_EQ(SourceOf(DaemonCall()), kNotReached);
}

TEST_F(MeshTest, APeerWithNoEndpointFindsTheOneThatWorksAndIsCalledBackAfterARestart) {
  mesh::Peer hidden = a_->AsPeer();
  hidden.endpoints = {};
  mesh::Peer open = b_->AsPeer();
  open.endpoints = {"192.0.2.2:9", "[2001:db8::1]:9", "192.0.2.2:51820"};
  ASSERT_OK(a_->Start({open}));
  ASSERT_OK(b_->Start({hidden}));
  ASSERT_EQ(AwaitSourceOf(DaemonCall()), "10.210.1.1");
  EXPECT_EQ(a_->Links().at(0).endpoint, "192.0.2.2:51820");

  ASSERT_TRUE(Eventually([&] { return PathExists(b_->host.folders().data + "/mesh-endpoints"); }));
  b_->mesh.reset();
  ASSERT_OK(b_->host.Shell("ip link delete uc-mesh"));
  ASSERT_OK(b_->host.Run(
      [] { return process::ManagedProcess::Terminate("wireguard-go", process::Folders().run); }));
  ASSERT_OK(b_->Start({hidden}));
  EXPECT_EQ(b_->Links().at(0).endpoint, "192.0.2.1:51820");
  EXPECT_EQ(AwaitSourceOf(DaemonCall()), "10.210.1.1");
}

TEST_F(MeshTest, ANewDaemonKeepsTheSession) {
  ASSERT_NO_FATAL_FAILURE(Join());
  const mesh::LinkStatus before = a_->Links().at(0);
  ASSERT_OK(a_->Start({b_->AsPeer()}));
  const mesh::LinkStatus after = a_->Links().at(0);
  EXPECT_EQ(after.last_handshake, before.last_handshake);
  EXPECT_GE(after.received_bytes, before.received_bytes);
}

TEST_F(MeshTest, ALostInterfaceComesBack) {
  ASSERT_NO_FATAL_FAILURE(Join());
  ASSERT_OK(b_->host.Shell("ip link delete uc-mesh"));  // This also ends wireguard-go.
  EXPECT_EQ(AwaitSourceOf(ContainerCall()), "10.210.1.2");
}

TEST_F(MeshTest, FlushedRulesComeBackAndRemoveLeavesNone) {
  ASSERT_OK(a_->Start({}));
  const firewall::FirewallPolicy policy = {Prefix("10.210.0.0/16"), a_->AsPeer().subnet, 51820};
  const auto intact = [&] {
    return a_->host.Shell("nft list table ip uc-mesh").ok() &&
           firewall::IptablesRepairs(policy, *a_->host.Shell("iptables-save")).empty();
  };
  EXPECT_TRUE(intact());
  ASSERT_OK(a_->host.Shell("nft flush ruleset"));
  EXPECT_TRUE(Eventually(intact));

  a_->mesh.reset();
  ASSERT_OK(a_->host.Run([&] { return mesh::Mesh::Remove(a_->host.folders()); }));
  ASSERT_OK_AND_ASSIGN(const std::string left,
                       a_->host.Shell("nft list ruleset; iptables-save; ip link; ip route"));
  for (const char* trace : {"uc-mesh", "UC-", "10.210.0.0/16"}) {
    EXPECT_THAT(left, Not(HasSubstr(trace)));
  }
}

TEST_F(MeshTest, RulesThatNftRefusesLeaveTheEarlierRulesUnderRepair) {
  ASSERT_OK(a_->Start({}));
  const auto set = [&](const firewall::PacketRules& rules) {
    return a_->host.Run([&] { return a_->mesh->SetPacketRules(rules); });
  };
  ASSERT_OK(set({.internal = {Address("10.210.1.2")}}));
  // An empty group makes an empty set, which nft refuses.
  ASSERT_FALSE(set({.isolated = {Address("10.210.1.2")}, .groups = {{}}}).ok());
  ASSERT_OK(a_->host.Shell("nft delete table ip uc-routes"));
  ASSERT_OK(a_->host.Run([&] { return a_->mesh->RepairFirewall(); }));
  EXPECT_THAT(a_->host.Shell("nft list table ip uc-routes").value_or(""), HasSubstr("10.210.1.2"));
}

TEST_F(MeshTest, APortInUseIsReported) {
  const Fd other = a_->host.Run(
      [] { return process::Listen(process::SocketAddress({}, 51820), SOCK_DGRAM).value(); });
  EXPECT_THAT(a_->Start({}),
              testing::StatusIs(absl::StatusCode::kFailedPrecondition, "UDP port 51820 is taken"));
}

TEST_F(MeshTest, TheHostNetworkLeavesOutTheMeshAndDockerBridges) {
  ASSERT_OK(a_->Start({}));
  ASSERT_OK(a_->host.Shell(R"(
      ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
      ip link add wan0 up mtu 1400 type veth peer name wan1; ip link set wan1 up
      ip address add 11.0.0.2/24 dev wan0; ip route add default via 11.0.0.1)"));
  ASSERT_OK_AND_ASSIGN(const interfaces::HostNetwork network,
                       a_->host.Run(interfaces::InspectHostNetwork));
  EXPECT_THAT(network.addresses, ElementsAre("11.0.0.2", "192.0.2.1"));
  EXPECT_EQ(network.public_address, "11.0.0.2");
  EXPECT_EQ(network.mtu, 1400);
  EXPECT_THAT(network.routed_networks,
              ElementsAre(Prefix("11.0.0.0/24"), Prefix("172.17.0.0/16"), Prefix("192.0.2.0/24")));
}

}  // namespace
}  // namespace uc
