#include <netinet/in.h>

#include <atomic>
#include <csignal>
#include <future>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "machine/cluster/join/join_client.h"
#include "machine/cluster/join/join_flags.h"
#include "machine/cluster/join/join_server.h"
#include "machine/host/tls/pinned_connection.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;
using Code = absl::StatusCode;

tls::Credentials CredentialsOf(const v1::ClusterKeys& keys) {
  return tls::IssueCredentials(keys, {.machine_id = RandomId(),
                                      .epoch_id = RandomId(),
                                      .now = absl::Now(),
                                      .lifetime = absl::Hours(1)})
      .value();
}

uint16_t PortOf(const Fd& socket) {
  sockaddr_in bound = {};
  socklen_t size = sizeof(bound);
  UC_CHECK(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) == 0);
  return ntohs(bound.sin_port);
}

// Returns a random loopback address, on which no other program is likely to pick a port.
Ipv4Address OwnLoopback() {
  return {0x7f400000U | (static_cast<uint32_t>(std::random_device()()) & 0x3ffff0U) | 1U};
}

v1::JoinCall Admission(const std::string& name) {
  v1::JoinCall call;
  call.mutable_admit()->set_rename_if_taken(true);
  v1::Machine& machine = *call.mutable_admit()->mutable_candidate();
  machine.set_id(RandomId());
  machine.set_name(name);
  machine.set_wireguard_public_key(absl::Base64Escape(RandomBytes(32)));
  return call;
}

class JoinServerTest : public ::testing::Test {
 protected:
  JoinServerTest() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    v1::ClusterSettings settings = cluster_.View().settings.Get("");
    settings.set_id(RandomId());
    cluster_.Put(store::keys::kSettings, settings);
    Start(CredentialsOf(keys_));
  }

  void Start(const tls::Credentials& credentials) {
    server_.reset();
    firewall_port_ = -1;
    server_.emplace(*cluster_.mirror,
                    join::JoinServer::Options{.credentials = credentials,
                                              .keys = keys_,
                                              .addresses = {process::SocketAddress(host_, port_)},
                                              .open_firewall_port = [this](uint16_t port) {
                                                firewall_port_ = port;
                                                return absl::OkStatus();
                                              }});
  }

  bool AwaitPortState(bool open) {
    const absl::Time deadline = absl::Now() + absl::Seconds(30);
    const auto there = [&] { return firewall_port_ == (open ? join::kJoinPort : 0); };
    while (!there() && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(1));
    return there();
  }

  join::JoinToken Create(std::optional<absl::Duration> lifetime = {},
                         absl::Time now = absl::Now()) {
    v1::CreateTokenRequest request;
    request.add_addresses(join::JoinAddress{host_.ToString(), port_}.ToString());
    if (lifetime) *request.mutable_lifetime() = ToProto(*lifetime);
    return join::JoinToken::Parse(
               join::CreateToken(*cluster_.mirror, keys_.ca_certificate(), request, now)
                   .value()
                   .token())
        .value();
  }

  join::JoinToken Open() {
    join::JoinToken token = Create();
    EXPECT_TRUE(AwaitPortState(true));
    return token;
  }

  absl::Status Revoke(const std::string& id) {
    v1::RevokeTokensRequest request;
    request.add_ids(id);
    return join::RevokeTokens(*cluster_.mirror, request);
  }

  std::vector<std::string> Names() {
    const store::ClusterView view = cluster_.View();
    std::vector<std::string> names;
    names.reserve(view.machines.rows.size());
    for (const auto& [id, row] : view.machines.rows) names.push_back(row.value.name());
    return names;
  }

  FakeCluster cluster_{1};
  const v1::ClusterKeys keys_ = tls::GenerateClusterKeys(RandomId(), absl::Now());
  const Ipv4Address host_ = OwnLoopback();
  const uint16_t port_ =
      PortOf(process::Listen(process::SocketAddress(host_, 0), SOCK_STREAM).value());
  std::atomic<int> firewall_port_ = -1;
  std::optional<join::JoinServer> server_;
};

TEST_F(JoinServerTest, IsOpenOnlyWhileATokenIsValid) {
  ASSERT_TRUE(AwaitPortState(false));
  join::JoinToken token = Open();
  ASSERT_OK(Revoke(token.ToString()));
  ASSERT_TRUE(AwaitPortState(false));
  EXPECT_THAT(join::CallJoinServer(token, Admission("a")),
              StatusIs(Code::kNotFound, "the port is closed"));

  token = Open();
  Create(absl::Milliseconds(300));
  ASSERT_OK(Revoke(token.id));
  EXPECT_TRUE(AwaitPortState(false));
}

TEST_F(JoinServerTest, AdmitsSeveralAtOnceUnderOneNameAndWithdraws) {
  const join::JoinToken token = Open();
  std::vector<v1::JoinCall> calls = {Admission("node"), Admission("node"), Admission("node")};
  std::vector<std::future<absl::StatusOr<v1::JoinTicket>>> tickets;
  tickets.reserve(calls.size());
  for (const v1::JoinCall& call : calls) {
    tickets.push_back(std::async(std::launch::async, [own = token, call]() mutable {
      return join::CallJoinServer(own, call);
    }));
  }
  for (auto& ticket : tickets) EXPECT_EQ(ticket.get().value().keys().ca_key(), keys_.ca_key());
  EXPECT_THAT(Names(), UnorderedElementsAre("m1", "node", "node-2", "node-3"));

  join::JoinToken own = token;
  for (const std::string& id : {calls[0].admit().candidate().id(), std::string("id-m1")}) {
    v1::JoinCall call;
    call.mutable_withdraw()->set_machine_id(id);
    ASSERT_OK_AND_ASSIGN(const v1::JoinTicket ticket, join::CallJoinServer(own, call));
    EXPECT_FALSE(ticket.has_keys());
  }
  ASSERT_OK(cluster_.mirror->Sync());
  EXPECT_EQ(Names().size(), 3);
  EXPECT_THAT(Names(), ::testing::Contains("m1"));
}

TEST_F(JoinServerTest, RefusesAllButAValidTokenAndAWellFormedCall) {
  const join::JoinToken good = Open();
  const join::JoinToken revoked = Create();
  ASSERT_OK(Revoke(revoked.id));
  const join::JoinToken expired = Create(absl::Hours(1), absl::Now() - absl::Hours(2));
  join::JoinToken guessed = good;
  guessed.secret = revoked.secret;
  join::JoinToken hashed = good;
  hashed.secret = Sha256Hex(good.secret);
  join::JoinToken foreign = good;
  foreign.ca_fingerprint = Sha256Hex("another");
  v1::JoinCall labelled = Admission("a");
  (*labelled.mutable_admit()->mutable_candidate()->mutable_labels())["a b"] = "";
  const std::tuple<join::JoinToken, v1::JoinCall, Code, std::string> cases[] = {
      {revoked, Admission("a"), Code::kUnauthenticated, "revoked"},
      {expired, Admission("a"), Code::kUnauthenticated, "expired"},
      {guessed, Admission("a"), Code::kUnauthenticated, "does not know"},
      {hashed, Admission("a"), Code::kUnauthenticated, "does not know"},
      {foreign, Admission("a"), Code::kPermissionDenied, "the token was not sent"},
      {good, v1::JoinCall(), Code::kUnimplemented, "only joining"},
      {good, Admission("No Name"), Code::kInvalidArgument, "cannot name"},
      {good, labelled, Code::kInvalidArgument, "label"},
  };
  for (auto [token, call, code, message] : cases)
    EXPECT_THAT(join::CallJoinServer(token, call), StatusIs(code, message));
  join::JoinToken own = good;
  // The reply may be lost, since the connection is closed with the call unread.
  EXPECT_FALSE(
      join::CallJoinServer(own, Admission(std::string(join::kMaxJoinCallBytes, 'a'))).ok());
  EXPECT_THAT(Names(), ElementsAre("m1"));
}

TEST_F(JoinServerTest, ThePinnedCaMustHaveSignedTheCertificate) {
  join::JoinToken token = Open();
  tls::Credentials other = CredentialsOf(tls::GenerateClusterKeys(RandomId(), absl::Now()));
  other.ca_certificate = keys_.ca_certificate();
  Start(other);
  ASSERT_TRUE(AwaitPortState(true));
  EXPECT_THAT(join::CallJoinServer(token, Admission("a")),
              StatusIs(Code::kPermissionDenied, "not from the CA"));
}

TEST_F(JoinServerTest, RefusesAnOversizedCallAndIsNotBlockedByASilentClient) {
  join::JoinToken token = Open();
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  ASSERT_OK_AND_ASSIGN(const Fd silent,
                       process::Connect(process::SocketAddress(host_, port_), SOCK_STREAM));
  ASSERT_OK_AND_ASSIGN(const Fd socket,
                       process::Connect(process::SocketAddress(host_, port_), SOCK_STREAM));
  ASSERT_OK_AND_ASSIGN(
      tls::PinnedConnection link,
      tls::PinnedConnection::Connect(socket.get(), token.ca_fingerprint, deadline));
  ASSERT_OK(link.Send("", deadline));
  EXPECT_THAT(link.Receive(8, deadline), StatusIs(Code::kResourceExhausted, "at most 8 bytes"));

  // An address whose port is closed is skipped, and the working address moves to the front.
  token.addresses.insert(token.addresses.begin(), {OwnLoopback().ToString(), port_});
  ASSERT_OK(join::CallJoinServer(token, Admission("a")));
  EXPECT_EQ(token.addresses.front().host, host_.ToString());
}

TEST_F(JoinServerTest, TheStoreHasOnlyAHashAndATokenHasTheMachinesAddresses) {
  server_.reset();
  v1::Machine machine = cluster_.View().machines.Get("id-m1");
  machine.add_wireguard_endpoints("192.0.2.1:51820");
  machine.add_wireguard_endpoints("[2001:db8::1]:51820");
  machine.set_public_ip("198.51.100.1");
  cluster_.Put(store::keys::kMachines + machine.id(), machine);
  const join::JoinToken expired = Create(absl::Hours(1), absl::Now() - absl::Hours(2));
  ASSERT_OK_AND_ASSIGN(const auto made, join::CreateToken(*cluster_.mirror, keys_.ca_certificate(),
                                                          {}, absl::Now()));
  EXPECT_THAT(made.info().addresses(),
              ElementsAre("192.0.2.1:7751", "[2001:db8::1]:7751", "198.51.100.1:7751"));
  const store::ClusterView view = cluster_.View();
  EXPECT_THAT(view.tokens.Get(made.info().id()).SerializeAsString(),
              Not(HasSubstr(join::JoinToken::Parse(made.token()).value().secret)));
  EXPECT_EQ(join::ListTokens(view).tokens_size(), 1);
  EXPECT_THAT(Revoke(expired.id), StatusIs(Code::kNotFound, "no token"));
  EXPECT_THAT(Revoke(""), StatusIs(Code::kInvalidArgument, "12 hex digits"));
}

TEST(RateLimiter, LimitsEachSourceAndAllTogether) {
  join::RateLimiter limiter;
  const absl::Time now = absl::UnixEpoch();
  for (int i = 0; i < join::RateLimiter::kBurst; ++i) {
    ASSERT_TRUE(limiter.TryAcquire("quick", now));
    limiter.Release("quick");
  }
  EXPECT_FALSE(limiter.TryAcquire("quick", now));
  EXPECT_TRUE(limiter.TryAcquire("quick", now + join::RateLimiter::kInterval));
  limiter.Release("quick");
  EXPECT_FALSE(limiter.TryAcquire("quick", now + join::RateLimiter::kInterval));

  for (int i = 0; i < join::RateLimiter::kMaxOpenPerSource; ++i)
    ASSERT_TRUE(limiter.TryAcquire("slow", now));
  EXPECT_FALSE(limiter.TryAcquire("slow", now));
  for (int i = join::RateLimiter::kMaxOpenPerSource; i < join::RateLimiter::kMaxOpen; ++i)
    ASSERT_TRUE(limiter.TryAcquire(std::to_string(i), now));
  EXPECT_FALSE(limiter.TryAcquire("late", now));
  limiter.Release("slow");
  EXPECT_TRUE(limiter.TryAcquire("late", now));
}

TEST(JoinAddress, ReadsNamesAndBothFamilies) {
  for (const auto& [text, expected] :
       {std::pair("192.0.2.1", "192.0.2.1:7751"),
        std::pair("Join.Example.test:443", "join.example.test:443"),
        std::pair("2001:db8::1", "[2001:db8::1]:7751"), std::pair("[::1]:9", "[::1]:9")}) {
    EXPECT_EQ(join::JoinAddress::Parse(text).value().ToString(), expected);
  }
  for (const char* text : {"", ":", "a:0", "a:65536", "a:", "10.1", "a,b", "[::1", "[]:1", "a b"})
    EXPECT_FALSE(join::JoinAddress::Parse(text).ok()) << text;
}

TEST(JoinToken, RoundTripsAndRejectsTruncation) {
  const join::JoinToken token = {.addresses = {{"192.0.2.1"}, {"2001:db8::1", 9}},
                                 .cluster_id = std::string(32, 'c'),
                                 .ca_fingerprint = Sha256Hex("ca"),
                                 .id = "0123456789ab",
                                 .secret = Sha256Hex("secret")};
  const std::string text = token.ToString();
  EXPECT_EQ(join::JoinToken::Parse(" " + text + "\n").value(), token);
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_FALSE(join::JoinToken::Parse(text.substr(0, size)).ok()) << size;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 2000; ++i) {
    std::string changed = text;
    changed[random() % text.size()] = static_cast<char>(random());
    const absl::StatusOr<join::JoinToken> read = join::JoinToken::Parse(changed);
    EXPECT_THAT(std::string(read.status().message()), Not(HasSubstr(token.secret.substr(0, 8))));
    if (!read.ok()) continue;
    EXPECT_EQ(join::JoinToken::Parse(read->ToString()).value(), *read);
  }
}

absl::StatusOr<join::JoinFlags> Flags(const std::string& line) {
  return join::ParseJoinFlags(absl::StrSplit(line, ' '));
}

TEST(JoinFlags, FillTheMachinesOptions) {
  ASSERT_OK_AND_ASSIGN(
      const join::JoinFlags flags,
      Flags(
          "--token-file - -n web --label zone=a=b --spot --instance-id=i-1 --no-caddy --wg-port 7 "
          "--wg-mtu 1300 --wg-endpoint 192.0.2.1,192.0.2.2 --public-ip none --timeout 5s "
          "--address a,b:1"));
  const v1::MachineOptions& machine = flags.machine;
  EXPECT_EQ(flags.token_file, "-");
  EXPECT_EQ(flags.timeout, absl::Seconds(5));
  EXPECT_EQ(flags.addresses.size(), 2);
  EXPECT_EQ(machine.labels().at("zone"), "a=b");
  EXPECT_EQ(machine.labels().at("instance-id"), "i-1");
  EXPECT_THAT(machine.ShortDebugString(),
              ::testing::AllOf(HasSubstr("name: \"web\" public_ip: \"none\""),
                               HasSubstr("\"192.0.2.2\" wireguard_port: 7 wireguard_mtu: 1300 "
                                         "no_ingress: true"),
                               HasSubstr("spot: true")));
  for (const auto& [line, message] :
       {std::pair("--sport", "unknown flag"),
        std::pair("--name", "--name: 1 required NAME missing"),
        std::pair("--name= secret", "--name: the value is missing"),
        std::pair("--instance-id --spot", "--instance-id: the value is missing"),
        std::pair("--name=Web", "cannot name"), std::pair("--wg-port 65536", "--wg-port"),
        std::pair("--timeout 5", "--timeout"), std::pair("--label =a", "--label"),
        std::pair("--label instance-id=a --instance-id b", "two values"),
        std::pair("a b", "only argument"), std::pair("a --token-file f", "not both")}) {
    EXPECT_THAT(Flags(line), StatusIs(Code::kInvalidArgument, message)) << line;
  }
}

TEST(JoinFlags, TakeTheTokenAnywhereAndNeverRepeatIt) {
  for (const char* line :
       {"secret --label a=b", "--label a=b secret", "--address a secret", "--token secret"})
    EXPECT_EQ(Flags(line).value().token, "secret") << line;
  EXPECT_EQ(Flags("-n a - -n b").value().token_file, "-");
  EXPECT_EQ(Flags("-n a -n b").value().machine.name(), "b");
  EXPECT_THAT(Flags("--help").value().help, HasSubstr("--token-file FILE"));
  for (const char* line : {"secret secret", "--tokn=secret", "--tokn secret", "--spot=secret"})
    EXPECT_THAT(std::string(Flags(line).status().message()), Not(HasSubstr("secret"))) << line;
}

TEST(InstanceId, ComesFromCloudInitOrElseFromDmi) {
  const struct {
    std::string cloud_init, dmi, expected;
  } cases[] = {{"i-0abc\n", "i-0def\n", "i-0abc"},
               {"4211\n", "", "4211"},
               {"", "i-0def\n", "i-0def"},
               {"iid-datasource-none\n", "i-0def\n", "i-0def"},
               {"nocloud\n", "To be filled by O.E.M.\n", ""},
               {"two\nlines", "", ""}};
  for (const auto& [cloud_init, dmi, expected] : cases) {
    const ScratchFolder root;
    if (!cloud_init.empty()) root.Write("var/lib/cloud/data/instance-id", cloud_init);
    if (!dmi.empty()) root.Write("sys/devices/virtual/dmi/id/board_asset_tag", dmi);
    EXPECT_EQ(join::FindInstanceId(root.path()), expected);
  }
}

}  // namespace
}  // namespace uc::testing
