#include <csignal>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "machine/ingress/caddy/caddy_program.h"
#include "tests/machine/ingress/caddy/fixture.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kProxy[] = R"(http://shop.test {
  handle /own {
    respond "{{.Name}} itself"
  }
  reverse_proxy {{upstreams 8080}} {
    import common_proxy
  }
})";

TEST_F(SnippetTest, CaddyRunsFromTheFirstSnippetUntilTheLastOnesRequestsEnd) {
  EXPECT_FALSE(Caddy());
  EXPECT_OK(server_->Health());
  ASSERT_OK(Deploy(kProxy));
  EXPECT_EQ(Sites().at({false, 80, "shop.test"}).listener.address.ToString(), "127.212.0.80");
  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("shop.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();

  routes_.snippets.clear();
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "still in flight"));
  EXPECT_TRUE(Sites().empty());
  first_->Release();
  visitor.Wait();
  EXPECT_TRUE(Eventually([&] { return !Caddy(); }));

  ASSERT_OK(Deploy(kProxy));
  EXPECT_EQ(Fetch("shop.test"), "200 r1");
}

TEST_F(SnippetTest, OnlyASnippetNeedsTheProgram) {
  const std::string usual = caddy::CaddyProgram::Path();
  const absl::Cleanup restore = [&] { setenv("UC_CADDY", usual.c_str(), 1); };
  StopDaemon();
  setenv("UC_CADDY", "/absent/caddy", 1);
  ASSERT_OK(StartDaemon());
  EXPECT_EQ(Check({}), "");
  EXPECT_EQ(server_->Describe().value().config, "{}");
  EXPECT_THAT(Check({"shop", "web", kProxy}), HasSubstr("apt-get install caddy"));
  EXPECT_THAT(Deploy(kProxy), StatusIs(absl::StatusCode::kFailedPrecondition, "install"));
  StopDaemon();
}

TEST_F(SnippetTest, ReplicasChangeUnderASnippetWithNoReloadAndAreDrained) {
  ASSERT_OK(Deploy(kProxy));
  EXPECT_EQ(Fetch("shop.test", "/own"), "200 web itself");
  const std::string loads = Loads();

  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("shop.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();
  const std::unique_ptr<WebServer> second = Serve(2);
  Route("web", {2});
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("shop.test", "/", {.body = "posted"}), "200 r2posted");
  const auto in_flight = StatusIs(absl::StatusCode::kDeadlineExceeded, "still in flight");
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()), in_flight);

  StopDaemon();
  ASSERT_OK(StartDaemon());
  EXPECT_EQ(Loads(), loads);
  EXPECT_THAT(Publish({Replica(1).address}, absl::Milliseconds(200)), in_flight);
  first_->Release();
  EXPECT_OK(Publish({Replica(1).address}));

  // No snippet names this service, so there is nothing to wait for.
  Route("api", {3});
  EXPECT_OK(Publish({Replica(4).address}, absl::ZeroDuration()));
}

TEST_F(SnippetTest, ADeadReplicaCostsNoRequest) {
  Route("web", {1, 2, 3});
  ASSERT_OK(Deploy(kProxy));
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(Fetch("shop.test"), "200 r1");
    EXPECT_EQ(Fetch("shop.test", "/", {.body = "posted"}), "200 r1posted");
  }
}

TEST_F(SnippetTest, ARequestThatKillsItsReplicaIsSentAgainOnlyIfItIsSafeAndOnlyOnce) {
  std::vector<std::unique_ptr<WebServer>> replicas;
  for (uint32_t number = 2; number <= 6; ++number) replicas.push_back(Serve(number));
  Route("web", {2, 3, 4, 5, 6});
  ASSERT_OK(Deploy(
      "http://shop.test {\n reverse_proxy {{upstreams 8080}} {\n import common_proxy\n lb_policy "
      "round_robin\n}\n}"));
  // Go treats a connection that has been used before differently.
  const auto crashes = [&](const Visit& visit) {
    for (int i = 0; i < 5; ++i) EXPECT_THAT(Fetch("shop.test", "/", visit), StartsWith("200 r"));
    EXPECT_EQ(Fetch("shop.test", "/die", visit), "502 ");
    return std::ranges::count_if(replicas, &WebServer::dead);
  };
  EXPECT_EQ(crashes({}), 2);
  EXPECT_EQ(crashes({.body = "posted"}), 3);
}

TEST_F(SnippetTest, AGlobalSnippetSharesItsBlocksAndItsAcmeOptionsStartNoCaddy) {
  const std::string options = "{\n  email a@b.test\n  acme_ca https://ca.test/dir\n}\n";
  routes_.snippets = {{"", "", options}};
  ASSERT_OK(Publish());
  EXPECT_FALSE(Caddy());

  routes_.snippets = {
      {"", "", options + R"((hello) {
                              respond {scheme}
                            }
                            http://all.test {
                              reverse_proxy {{upstreams "web.shop.internal" 8080}} {{upstreams "api.shop.internal" 8080}} {
                                import common_proxy
                              }
                            })"},
      {"shop", "web", "a.test {\n import hello\n}\nb.test {\n tls internal\n log\n}"}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("a.test", "/", {.https = true}), "200 https");
  EXPECT_EQ(Fetch("all.test"), "200 r1");
  EXPECT_TRUE(Sites().at(Https("a.test")).acme);
  EXPECT_FALSE(Sites().at(Https("b.test")).acme);
  EXPECT_THAT(Check({}), HasSubstr("the global snippet"));
}

TEST_F(SnippetTest, CaddyComesBackFromACrashWithoutASnippetThatHasLostItsFile) {
  const tls::ChainAndKey own = Issue("own.test");
  ASSERT_OK(Put("/run/own.pem", own.chain + own.key));
  routes_.snippets = {
      {"shop", "web", "own.test {\n tls /run/own.pem /run/own.pem\n respond own\n}"},
      {"wiki", "app", "http://wiki.test {\n respond wiki\n}"}};
  ASSERT_OK(Publish());
  ASSERT_OK(host_->Shell("mv /run/own.pem /run/away.pem"));
  const auto caddy = Caddy();
  if (!caddy) FAIL() << "Caddy does not run";
  caddy->Signal(SIGKILL);
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(Publish().message(), "x-caddy of web.shop"); }));
  EXPECT_EQ(Fetch("wiki.test"), "200 wiki");
  EXPECT_EQ(Sites().size(), 1);

  ASSERT_OK(host_->Shell("mv /run/away.pem /run/own.pem"));
  EXPECT_OK(StatusOf("shop", "web"));
  EXPECT_EQ(Fetch("own.test", "/", {.https = true}), "200 own");
  EXPECT_OK(server_->Health());
}

TEST_F(SnippetTest, APortLeadsOnlyToTheReplicasThatHaveIt) {
  const std::unique_ptr<WebServer> second = Serve(2);
  Route("web", {2});
  routes_.snippet_backends[{"shop", "web"}] = {Replica(1), {Replica(2).address, 9000}};
  ASSERT_OK(Deploy(kProxy));
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Fetch("shop.test"), "200 r1");
}

TEST_F(SnippetTest, ASiteTakesAFinalDotAndHasNoPathBeyondItsAddress) {
  ASSERT_OK(Deploy("http://api.test/v1/* {\n respond {host}\n}"));
  EXPECT_EQ(Fetch("api.test.", "/v1/a"), "200 api.test");
  EXPECT_EQ(Fetch("api.test.:80", "/v1/a"), "200 api.test");
  EXPECT_EQ(Fetch("api.test", "/other"), "404 ");
}

TEST_F(SnippetTest, ARejectedSnippetKeepsItsEarlierTextAndDisturbsNoOther) {
  ASSERT_OK(Deploy(kProxy));
  const std::string loads = Loads();
  EXPECT_THAT(Deploy("http://shop.test {\n nonsense\n}"),
              StatusIs(absl::StatusCode::kInvalidArgument, "x-caddy of web.shop"));
  EXPECT_EQ(Loads(), loads);

  routes_.snippets.push_back({"wiki", "app", "http://wiki.test {\n respond wiki\n}"});
  EXPECT_FALSE(Publish().ok());
  EXPECT_OK(StatusOf("wiki", "app"));
  EXPECT_FALSE(StatusOf("shop", "web").ok());
  EXPECT_EQ(Fetch("wiki.test"), "200 wiki");
  EXPECT_EQ(Fetch("shop.test", "/own"), "200 web itself");
}

TEST_F(SnippetTest, TheAdminSocketIsForRootAlone) {
  ASSERT_OK(Deploy(kProxy));
  const std::string ask =
      "curl -fsS --unix-socket /run/uc/caddy-snippets/admin.sock http://localhost/config/";
  EXPECT_OK(host_->Shell(ask));
  EXPECT_THAT(host_->Shell("setpriv --reuid 65534 --regid 65534 --clear-groups " + ask),
              StatusIs(absl::StatusCode::kUnknown, "(7)"));
  EXPECT_THAT(host_->Shell("ss -Hltn").value_or(":2019"), Not(HasSubstr(":2019")));
}

TEST_F(SnippetTest, ACheckGivesTheSitesOrTheFaultAndLoadsNothing) {
  routes_.snippets = {{"blog", "app", "http://blog.test {\n}", {{false, 80, "blog.test"}}}};
  ASSERT_OK(Publish());
  const std::string loads = Loads();
  EXPECT_EQ(Check({"shop", "Web", R"(A.test, http://b.test:81 {
                                       reverse_proxy{{range $ip := index .Upstreams .Name}} h2c://{{$ip}}:9000{{end}}
                                     }
                                     c.test:8443, :82, http://*.d.test {
                                       reverse_proxy {{upstreams "api"}}
                                     })"}),
            "http://*.d.test:80>0 http://b.test:81>9000 http://:82>0 https://a.test:443>9000 "
            "https://c.test:8443>0");
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"a.test {\n\n nonsense\n}", "web.shop.x-caddy:3"},
      {"a.test {\n respond x\n", "x-caddy of web.shop"},
      {"a.test\nrespond x", "x-caddy of web.shop"},
      {"{\n debug\n}", "x-caddy of web.shop"},
      {"a.test {\n tls /absent.pem /absent.key\n}", "/absent.pem"},
      {"http://blog.test {\n}", "blog.test is held by the service app.blog"},
      {":80 {\n respond x\n}", "needs a hostname"},
      {"my_shop.example.com {\n}", "underscore"},
      {"a.test {\n bind 127.0.0.1\n}", "`bind` is not supported"},
      {"a.test {\n tls {\n ca https://ca.test\n }\n}", "cannot choose its ACME directory"},
      {"a.test {\n respond {{upstreams}}\n}", "can only be the upstreams"},
      {"a.test {\n reverse_proxy {{upstreams}} b.test:80\n}", "beside no fixed upstream"},
      {"a.test {\n reverse_proxy web:8080\n}", R"({{upstreams "web" 8080}})"},
      {"a.test {\n reverse_proxy web.internal:8080\n}", R"({{upstreams "web" 8080}})"},
      {"http://a.test:1019 {\n}", "reserved"}};
  for (const auto& [text, message] : faults) {
    EXPECT_THAT(Check({"shop", "web", text}),
                ::testing::AllOf(StartsWith("INVALID_ARGUMENT"), HasSubstr(message)))
        << text;
  }
  EXPECT_EQ(Loads(), loads);
}

}  // namespace
}  // namespace uc::testing
