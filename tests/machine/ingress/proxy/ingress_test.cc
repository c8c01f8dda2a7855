#include <csignal>

#include "machine/host/process/process_handle.h"
#include "machine/host/process/sockets.h"
#include "machine/ingress/proxy/caddy_config.h"
#include "machine/network/dns/ingress_zone.h"
#include "tests/machine/ingress/proxy/ingress_fixture.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST(CaddyConfigTest, ChangesOnlyWithThePorts) {
  const auto config = [](const routes::RoutingTable& routes) {
    return proxy::CaddyConfig({.listeners = proxy::ListenersFor(routes)});
  };
  EXPECT_EQ(config({.sites = {{Http("a"), {Replica(1)}}, {{true, 443, "b"}, {}}}}), config({}));
  EXPECT_THAT(proxy::PublicPortsIn(config({.sites = {{{true, 8443, "b"}, {}}}})),
              ::testing::UnorderedElementsAre(80, 443, 8443));
  EXPECT_THAT(proxy::PublicPortsIn("not JSON"), ElementsAre());
}

TEST(CaddyConfigTest, ASiteThatCannotBeServedIsNamed) {
  const std::vector<std::pair<routes::RoutingTable::Site, std::string>> cases = {
      {{true, 80, "a"}, "https://a:80: that port serves plain HTTP"},
      {{false, 443, "a"}, "http://a:443: that port serves HTTPS"},
      {{false, routes::kLoopbackPort, "a"}, "that port is reserved"},
      {Http(std::string(241, 'a')), "longer than 240"}};
  for (const auto& [site, message] : cases) {
    const routes::RoutingTable routes = {.sites = {{site, {}}}};
    EXPECT_THAT(proxy::CheckSites(routes, proxy::ListenersFor(routes)),
                StatusIs(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST_F(IngressTest, TheHostDecidesTheAnswer) {
  const std::string label(59, 'a');
  const std::string longest = absl::StrCat(label, ".", label, ".", label, ".", label, "a");
  routes_.sites[Http(longest)] = {Replica(1)};
  routes_.sites[Http("idle.test")] = {};
  routes_.sites[{true, 443, "secure.test"}] = {Replica(1)};
  ASSERT_OK(Publish());

  for (const std::string& host :
       std::vector<std::string>{"app.test", "APP.Test", "app.test:80", "app.test.", longest}) {
    EXPECT_EQ(Fetch(host), "200 r1") << host;
  }
  EXPECT_EQ(Fetch("app.test", "/", "{env.HOME}"), "200 r1{env.HOME}");
  EXPECT_THAT(Fetch("idle.test"), StartsWith("503 This site has no ready replica"));
  EXPECT_EQ(Fetch("secure.test", "/a%20b?c=d"), "308 https://secure.test/a%20b?c=d");
  for (const std::string& host :
       std::vector<std::string>{"other.test", "127.0.0.1", "[::1]", "a..b", "-a", "*", "$1",
                                "app.test.h80._uc.", dns::BackendName(Replica(1).address),
                                std::string(64, 'a'), longest + "a", longest + ".a"}) {
    EXPECT_THAT(Fetch(host), StartsWith("404 No site")) << host;
  }
  EXPECT_THAT(Fetch("{env.HOME}"), StartsWith("400 "));

  routes_.sites[Http("")] = {Replica(1)};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("other.test"), "200 r1");
  EXPECT_EQ(Fetch("[::1]"), "200 r1");
}

TEST_F(IngressTest, CaddyServesTheHostnamesCertificateFileAndIssuesNone) {
  routes_.sites[{true, 443, "secure.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  EXPECT_THAT(FetchSecurely("secure.test", "-k"), StatusIs(absl::StatusCode::kUnknown, "(35)"));
  ASSERT_OK(Certify("secure.test"));
  EXPECT_EQ(FetchSecurely("secure.test", "-w %{http_version}"), absl::StatusOr<std::string>("r12"));
  const auto served = [&] {
    return host_->Shell(
        "openssl s_client -connect 127.0.0.1:443 -servername Secure.TEST | openssl x509");
  };
  const absl::StatusOr<std::string> first = served();
  ASSERT_OK(first);
  ASSERT_OK(Certify("secure.test"));
  EXPECT_NE(served().value_or(*first), *first);

  const std::string without_secret =
      "curl -sS --noproxy '*' '127.210.0.4:1019/?server_name=secure.test'";
  EXPECT_EQ(host_->Shell(without_secret), absl::StatusOr<std::string>(""));
  ASSERT_OK_AND_ASSIGN(const std::string secret, host_->Shell("cat /run/uc/caddy/secret"));
  EXPECT_THAT(ingress_->Describe().value().config, Not(HasSubstr(secret)));
}

TEST_F(IngressTest, OurChallengesAreAnsweredAndOthersGoToTheSite) {
  ASSERT_OK(Put(proxy::ChallengeFolder(host_->folders()), "a-_1", "answer"));
  EXPECT_EQ(Fetch("app.test", "/.well-known/acme-challenge/a-_1"), "200 answer");
  EXPECT_EQ(Fetch("app.test", "/.well-known/acme-challenge/other"), "200 r1");
}

TEST_F(IngressTest, GrpcReachesAReplicaByH2cFromTlsAndPlain) {
  ASSERT_OK(Put("/run", "h2c.json", R"({"admin": {"disabled": true, "config": {"persist": false}},
      "apps": {"http": {"servers": {"h2c": {"listen": ["10.210.0.9:9000"], "protocols": ["h1", "h2", "h2c"],
      "routes": [{"handle": [{"handler": "static_response",
      "body": "{http.request.proto} {http.request.method} {http.request.body}"}]}]}}}}})"));
  const absl::StatusOr<Child> replica = host_->Run([] {
    return Child::Spawn({.argv = {"caddy", "run", "--config", "/run/h2c.json"},
                         .environment = {{"HOME", "/run"}, {"XDG_DATA_HOME", "/run"}}});
  });
  routes_.sites[{true, 443, "rpc.test"}] =
      routes_.sites[Http("rpc.test")] = {{Replica(8).address, 9000}};
  ASSERT_OK(Publish());
  ASSERT_OK(Certify("rpc.test"));
  ASSERT_TRUE(Eventually([&] { return Fetch("rpc.test") == "200 HTTP/1.1 GET "; }));

  const auto call = [](const char* type) {
    return absl::StrCat("-d x -H Content-Type:application/", type);
  };
  const auto plain = [&](const char* host) {
    return host_
        ->Shell(absl::StrCat("curl -sS --noproxy '*' --http2-prior-knowledge 127.0.0.1 -H Host:",
                             host, " ", call("grpc+proto")))
        .value_or("failed");
  };
  EXPECT_EQ(FetchSecurely("rpc.test", call("grpc")).value_or(""), "HTTP/2.0 POST x");
  EXPECT_EQ(FetchSecurely("rpc.test", call("grpc-web")).value_or(""), "HTTP/1.1 POST x");
  EXPECT_EQ(plain("RPC.test"), "HTTP/2.0 POST x");
  EXPECT_THAT(plain("other.test"), StartsWith("No site"));
}

TEST_F(IngressTest, NoRequestFailsWhileReplicasAndHostnamesChange) {
  std::unique_ptr<WebServer> current = std::move(first_);
  const auto load = StartLoad();
  for (uint32_t number = 2; number <= 8; ++number) {
    const std::string hostname = absl::StrCat("new", number, ".test");
    std::unique_ptr<WebServer> next = Serve(number);
    // Over all rounds, request more unknown names than Caddy's cache holds. Request the name that
    // is about to be claimed last.
    for (int i = 0; i < 20; ++i) {
      EXPECT_THAT(Fetch(absl::StrCat(i, ".", hostname)), StartsWith("404"));
    }
    EXPECT_THAT(Fetch(hostname), StartsWith("404"));
    routes_.sites[Http("app.test")] = routes_.sites[Http(hostname)] = {Replica(number)};
    EXPECT_OK(Publish({Replica(number - 1).address}));
    current = std::move(next);
    EXPECT_EQ(Fetch(hostname), absl::StrCat("200 r", number));
    EXPECT_TRUE(AwaitMoreLoad());
  }
}

TEST_F(IngressTest, NoRequestFailsWhileTheDaemonRestarts) {
  routes_.sites[{false, 8000, "app.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  const auto file_stamps = [&] { return host_->Shell("stat -c %i.%y /run/uc/caddy/*"); };
  const absl::StatusOr<std::string> files = file_stamps();
  const auto load = StartLoad();
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(AwaitMoreLoad());
    StopDaemon();
    // The daemon stays down until a DNS query from Caddy is waiting for it.
    EXPECT_TRUE(Eventually(
        [&] { return host_->Shell("ss -Hlun 'sport = 1019' | awk '$2 == 0 { exit 1 }'").ok(); }));
    ASSERT_OK(StartDaemon());
  }
  EXPECT_TRUE(AwaitMoreLoad());
  EXPECT_EQ(file_stamps(), files);
}

TEST_F(IngressTest, ADeadReplicaCostsNoRequest) {
  // Replica 2 refuses connections, and replica 3 is silent.
  ASSERT_OK(host_->Shell(R"(nft 'add table t; add chain t c { type filter hook input priority 0; }
                                 add rule t c ip daddr 10.210.0.4 drop')"));
  routes_.sites[Http("app.test")] = {Replica(1), Replica(2), Replica(3)};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  EXPECT_EQ(Fetch("app.test", "/", "posted"), "200 r1posted");
}

TEST_F(IngressTest, ARequestOnAnOpenConnectionToALostMachineGoesElsewhereOnceItIsUnrouted) {
  const std::unique_ptr<WebServer> second = Serve(2);
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  ASSERT_OK(host_->Shell(R"(nft 'add table t; add chain t c { type filter hook input priority 0; }
                                 add rule t c ip daddr 10.210.0.2 drop')"));
  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("app.test"), "200 r2"); });
  EXPECT_TRUE(
      Eventually([&] { return host_->Shell("ss -Hti dst 10.210.0.2 | grep unacked").ok(); }));
  routes_.sites[Http("app.test")] = {Replica(2)};
  EXPECT_OK(Publish({Replica(1).address}));
  visitor.Wait();
}

TEST_F(IngressTest, AwaitDrainWaitsForRequestsInFlight) {
  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("app.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();
  routes_.sites = {};
  EXPECT_OK(Publish({Replica(2).address}));
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "10.210.0.2 are still in flight"));
  first_->Release();
  EXPECT_OK(Publish({Replica(1).address}));
  EXPECT_OK(
      Publish({}, absl::ZeroDuration()));  // With the same sites there is nothing to wait for.
}

TEST_F(IngressTest, ASitesPortIsOpenedOnceItIsFreeAndOutlastsACrash) {
  Fd other = host_->Run(
      [] { return process::Listen(process::SocketAddress({}, 8000), SOCK_STREAM).value(); });
  routes_.sites[{false, 8000, "app.test"}] =
      routes_.sites[{false, 8001, "app.test"}] = {Replica(1)};
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kFailedPrecondition, "port 8000 is taken"));
  EXPECT_EQ(Fetch("app.test:8001", ":8001/"), "200 r1");
  other.Reset();
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test:8000", ":8000/"), "200 r1");

  const auto caddy = host_->Run([] { return process::ProcessHandle::Find("/run/uc/caddy.pid"); });
  if (!caddy) FAIL() << "Caddy does not run";
  caddy->Signal(SIGKILL);
  ASSERT_TRUE(caddy->AwaitExit(absl::Minutes(1)));
  EXPECT_TRUE(Eventually([&] { return Fetch("app.test", ":8000/") == "200 r1"; }));
}

TEST_F(IngressTest, ATakenStandardPortIsNamedInTheError) {
  StopDaemon();
  ASSERT_OK(host_->Run([&] { return proxy::Ingress::Remove(host_->folders()); }));
  const Fd other = host_->Run(
      [] { return process::Listen(process::SocketAddress({}, 443), SOCK_STREAM).value(); });
  EXPECT_THAT(StartDaemon(),
              StatusIs(absl::StatusCode::kFailedPrecondition, "TCP port 443 is taken"));
}

TEST_F(IngressTest, TheAdminSocketIsForRootAlone) {
  const std::string ask =
      "curl -fsS --unix-socket /run/uc/caddy/admin.sock http://localhost/config/";
  EXPECT_OK(host_->Shell(ask));
  EXPECT_THAT(host_->Shell("setpriv --reuid 65534 --regid 65534 --clear-groups " + ask),
              StatusIs(absl::StatusCode::kUnknown, "(7)"));
  EXPECT_THAT(host_->Shell("ss -Hltn").value_or(":2019"), Not(HasSubstr(":2019")));
}

}  // namespace
}  // namespace uc::testing
