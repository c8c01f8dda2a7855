// Real Caddy and the real DnsServer in a sandbox. UC_CADDY chooses the Caddy under test.
#include "machine/ingress/ingress.h"

#include <atomic>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/http/http.h"
#include "base/subprocess.h"
#include "machine/dns/dns_server.h"
#include "machine/dns/ingress_zone.h"
#include "machine/ingress/caddy_config.h"
#include "machine/process/process_handle.h"
#include "machine/process/sockets.h"
#include "tests/machine/ingress/web_server.h"
#include "tests/machine/process/fakes/sandbox.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using testing::Eventually;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using testing::StatusIs;
using testing::WebServer;

constexpr Ipv4Address kMachine = {0x0ad20001};

Backend Replica(uint32_t number) { return {{kMachine.bits + number}, 8080}; }
RoutingTable::Site Http(const std::string& hostname) { return {false, 80, hostname}; }

TEST(CaddyConfigTest, ChangesOnlyWithThePorts) {
  const auto config = [](const RoutingTable& routes) {
    return CaddyConfig({.listeners = ListenersFor(routes)});
  };
  EXPECT_EQ(config({.sites = {{Http("a"), {Replica(1)}}, {{true, 443, "b"}, {}}}}), config({}));
  EXPECT_THAT(PublicPortsIn(config({.sites = {{{true, 8443, "b"}, {}}}})),
              ::testing::UnorderedElementsAre(80, 443, 8443));
  EXPECT_THAT(PublicPortsIn("not JSON"), ElementsAre());
}

TEST(CaddyConfigTest, ASiteThatCannotBeServedIsNamed) {
  const std::vector<std::pair<RoutingTable::Site, std::string>> cases = {
      {{true, 80, "a"}, "https://a:80: that port serves plain HTTP"},
      {{false, 443, "a"}, "http://a:443: that port serves HTTPS"},
      {{false, kLoopbackPort, "a"}, "that port is reserved"},
      {Http(std::string(241, 'a')), "longer than 240"}};
  for (const auto& [site, message] : cases) {
    const RoutingTable routes = {.sites = {{site, {}}}};
    EXPECT_THAT(CheckSites(routes, ListenersFor(routes)),
                StatusIs(absl::StatusCode::kInvalidArgument, message));
  }
}

class IngressTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("caddy").ok() && FindProgram("curl").ok(), "needs caddy and curl");
    host_ = std::make_unique<testing::Sandbox>();
    ASSERT_OK(host_->Shell("ip address add 10.210.0.1/24 dev lo"));  // All of the subnet is local.
    routes_.sites[Http("app.test")] = {Replica(1)};
    first_ = Serve(1);
    ASSERT_OK(StartDaemon());
  }

  void TearDown() override {
    if (!host_) return;
    StopDaemon();
    first_.reset();
    EXPECT_OK(host_->Run([&] { return Ingress::Remove(host_->folders()); }));
    EXPECT_OK(host_->Run([&] { return DnsServer::Remove(host_->folders()); }));
  }

  absl::Status StartDaemon() {
    return host_->Run([&]() -> absl::Status {
      const auto routes = std::make_shared<RoutingTable>(routes_);
      UC_ASSIGN_OR_RETURN(dns_, DnsServer::Start({host_->folders(), kMachine, "id", routes}));
      UC_ASSIGN_OR_RETURN(ingress_, Ingress::Start({host_->folders(), kMachine, routes}));
      return absl::OkStatus();
    });
  }

  void StopDaemon() {
    ingress_.reset();
    dns_.reset();
  }

  absl::Status Publish(const std::vector<Ipv4Address>& retired = {},
                       absl::Duration patience = absl::Minutes(1)) {
    return host_->Run([&] {
      dns_->SetRoutes(std::make_shared<RoutingTable>(routes_));
      UC_RETURN_IF_ERROR(ingress_->SetRoutes(routes_));
      return ingress_->Settle(retired, absl::Now() + patience);
    });
  }

  std::unique_ptr<WebServer> Serve(uint32_t number) {
    return host_->Run(
        [&] { return std::make_unique<WebServer>(Replica(number), absl::StrCat("r", number)); });
  }

  // Returns "STATUS BODY", or the location of a redirect. With a body it is a POST.
  std::string Fetch(const std::string& host, const std::string& rest_of_url = "/",
                    const std::string& body = "") {
    absl::StatusOr<HttpResponse> response = host_->Run([&] {
      return SendHttp({.method = body.empty() ? "GET" : "POST",
                       .url = "http://127.0.0.1" + rest_of_url,
                       .headers = {"Host: " + host},
                       .body = body});
    });
    if (!response.ok()) return response.status().ToString();
    return absl::StrCat(response->status, " ", response->body, response->headers["location"]);
  }

  absl::StatusOr<std::string> FetchSecurely(const std::string& host) {
    return host_->Shell(absl::StrCat("curl -sS --noproxy '*' --cacert ", host_->folders().data,
                                     "/caddy/pki/authorities/local/root.crt --resolve ", host,
                                     ":443:127.0.0.1 https://", host));
  }

  // Requests app.test, GET and POST, until the result is destroyed. None may fail.
  std::unique_ptr<TaskGroup> StartLoad() {
    auto load = std::make_unique<TaskGroup>();
    for (const char* body : {"", "", "posted"}) {
      load->Run([this, body](const Cancellation& stopping) {
        while (stopping.Sleep(absl::Milliseconds(5))) {
          ASSERT_THAT(Fetch("app.test", "/", body), StartsWith("200 r"));
          ++served_;
        }
      });
    }
    return load;
  }

  bool AwaitMoreLoad() {
    return Eventually([this, goal = served_ + 10] { return served_ >= goal; });
  }

  std::unique_ptr<testing::Sandbox> host_;
  RoutingTable routes_;
  std::unique_ptr<WebServer> first_;
  std::unique_ptr<DnsServer> dns_;
  std::unique_ptr<Ingress> ingress_;
  std::atomic<int> served_ = 0;
};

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
  for (const std::string& host : std::vector<std::string>{
           "other.test", "127.0.0.1", "[::1]", "a..b", "-a", "*", "$1", "app.test.h80._uc.",
           BackendName(Replica(1).address), std::string(64, 'a'), longest + "a", longest + ".a"}) {
    EXPECT_THAT(Fetch(host), StartsWith("404 No site")) << host;
  }
  EXPECT_THAT(Fetch("{env.HOME}"), StartsWith("400 "));

  routes_.sites[Http("")] = {Replica(1)};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("other.test"), "200 r1");
  EXPECT_EQ(Fetch("[::1]"), "200 r1");
}

TEST_F(IngressTest, OnlyClaimedNamesGetCertificates) {
  EXPECT_THAT(FetchSecurely("secure.test"), StatusIs(absl::StatusCode::kUnknown, "(35)"));
  routes_.sites[{true, 443, "secure.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  EXPECT_EQ(FetchSecurely("secure.test"), absl::StatusOr<std::string>("r1"));
  EXPECT_THAT(FetchSecurely("app.test"), StatusIs(absl::StatusCode::kUnknown, "(35)"));
}

TEST_F(IngressTest, NoRequestFailsWhileReplicasAndHostnamesChange) {
  std::unique_ptr<WebServer> current = std::move(first_);
  const auto load = StartLoad();
  for (uint32_t number = 2; number <= 8; ++number) {
    const std::string hostname = absl::StrCat("new", number, ".test");
    std::unique_ptr<WebServer> next = Serve(number);
    // More unknown names in all than Caddy's cache holds, and last the one about to be claimed.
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
    // The daemon stays away until Caddy waits for it.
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

TEST_F(IngressTest, SettleWaitsForRequestsInFlight) {
  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("app.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();
  routes_.sites.clear();
  EXPECT_OK(Publish({Replica(2).address}));
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "10.210.0.2 are still in flight"));
  first_->Release();
  EXPECT_OK(Publish({Replica(1).address}));
  EXPECT_OK(
      Publish({}, absl::ZeroDuration()));  // With the same sites there is nothing to wait for.
}

TEST_F(IngressTest, ASitesPortIsOpenedOnceItIsFreeAndOutlastsACrash) {
  Fd other = host_->Run([] { return Listen(SocketAddress({}, 8000), SOCK_STREAM).value(); });
  routes_.sites[{false, 8000, "app.test"}] =
      routes_.sites[{false, 8001, "app.test"}] = {Replica(1)};
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kFailedPrecondition, "port 8000 is taken"));
  EXPECT_EQ(Fetch("app.test:8001", ":8001/"), "200 r1");
  other.Reset();
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test:8000", ":8000/"), "200 r1");

  const auto caddy = host_->Run([] { return ProcessHandle::Find("/run/uc/caddy.pid"); });
  if (!caddy) FAIL() << "Caddy does not run";
  caddy->Signal(SIGKILL);
  ASSERT_TRUE(caddy->AwaitEnd(absl::Minutes(1)));
  EXPECT_TRUE(Eventually([&] { return Fetch("app.test", ":8000/") == "200 r1"; }));
}

TEST_F(IngressTest, ATakenUsualPortIsNamed) {
  StopDaemon();
  ASSERT_OK(host_->Run([&] { return Ingress::Remove(host_->folders()); }));
  const Fd other = host_->Run([] { return Listen(SocketAddress({}, 443), SOCK_STREAM).value(); });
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
}  // namespace uc
