#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "machine/host/process/process_handle.h"
#include "tests/machine/ingress/proxy/ingress_fixture.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Snippet = routes::RoutingTable::Snippet;

constexpr char kProxy[] = R"(http://shop.test {
  handle /own {
    respond "{{.Name}} itself"
  }
  reverse_proxy {{upstreams 8080}} {
    import common_proxy
  }
})";

class SnippetTest : public IngressTest {
 protected:
  void Route(const std::string& service, uint32_t replica) {
    routes_.names["shop"][service] = {{Replica(replica).address}};
  }

  // Checks the snippet, and returns each site as "https://HOST:PORT>CONTAINER_PORT", or the error.
  std::string Check(const Snippet& snippet) {
    const auto checked = host_->Run([&] { return ingress_->CheckSnippets({snippet}); });
    if (!checked.ok()) return checked.status().ToString();
    return absl::StrJoin(checked->front(), " ", [](std::string* out, const auto& entry) {
      const auto& [site, port] = entry;
      absl::StrAppend(out, site.https ? "https://" : "http://", site.hostname, ":", site.port, ">",
                      port);
    });
  }

  absl::Status StatusOf(const std::string& project, const std::string& service) {
    return host_->Run([&] { return ingress_->SnippetStatus(project, service); });
  }

  absl::Status Health() {
    return host_->Run([&] { return ingress_->Health(); });
  }

  void Crash() {
    const auto caddy = host_->Run([] { return process::ProcessHandle::Find("/run/uc/caddy.pid"); });
    if (!caddy) FAIL() << "Caddy does not run";
    caddy->Signal(SIGKILL);
    ASSERT_TRUE(caddy->AwaitExit(absl::Minutes(1)));
  }

  // Returns a stamp of the configuration's file, which changes with each load.
  std::string Loads() { return host_->Shell("stat -c %i.%y /run/uc/caddy/config.json").value(); }
};

TEST_F(SnippetTest, ReplicasChangeUnderASnippetWithNoReloadAndAreDrained) {
  routes_.snippets = {{"shop", "web", kProxy}};
  routes_.sites[Http("shop.test")];
  Route("web", 1);
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("shop.test", "/own"), "200 web itself");
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  const std::string loads = Loads();

  TaskGroup visitor;
  visitor.Run([&](const Cancellation&) { EXPECT_EQ(Fetch("shop.test", "/hold"), "200 r1"); });
  first_->AwaitHeldRequest();
  const std::unique_ptr<WebServer> second = Serve(2);
  Route("web", 2);
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("shop.test", "/", "posted"), "200 r2posted");
  EXPECT_THAT(Publish({Replica(1).address}, absl::ZeroDuration()),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "still in flight"));
  first_->Release();
  visitor.Wait();

  StopDaemon();
  ASSERT_OK(StartDaemon());
  EXPECT_EQ(Loads(), loads);
}

TEST_F(SnippetTest, AGlobalSnippetSharesItsBlocksAndItsAcmeOptionsCauseNoReload) {
  const std::string loads = Loads();
  const std::string options = "{\n  email a@b.test\n  acme_ca https://ca.test/dir\n}\n";
  routes_.snippets = {{"", "", options}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Loads(), loads);

  routes_.snippets = {
      {"", "", options + R"((hello) {
                              respond hello
                            }
                            http://all.test {
                              reverse_proxy {{upstreams "web.shop.internal" 8080}} {{upstreams "api.shop.internal" 8080}} {
                                import common_proxy
                              }
                            })"},
      {"shop", "web", "a.test {\n import hello\n}\nb.test {\n tls internal\n log\n}"}};
  Route("web", 1);
  ASSERT_OK(Publish());
  ASSERT_OK(Certify("a.test"));
  EXPECT_EQ(FetchSecurely("a.test"), absl::StatusOr<std::string>("hello"));
  EXPECT_EQ(Fetch("all.test"), "200 r1");
  EXPECT_EQ(ingress_->SnippetHostnames(),
            (std::map<std::string, bool>{{"a.test", true}, {"b.test", false}}));
  EXPECT_THAT(Check({}), HasSubstr("the global snippet"));
}

TEST_F(SnippetTest, ASiteMayBringItsOwnCertificate) {
  ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                       tls::IssueSiteCertificate(root_, "own.test", absl::Now()));
  ASSERT_OK(Put("/run", "own.pem", own.chain + own.key));
  routes_.snippets = {
      {"shop", "web", "own.test {\n tls /run/own.pem /run/own.pem\n respond own\n}"}};
  routes_.sites[{true, 443, "secure.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  ASSERT_OK(Certify("secure.test"));
  EXPECT_EQ(FetchSecurely("own.test"), absl::StatusOr<std::string>("own"));
  EXPECT_EQ(FetchSecurely("secure.test"), absl::StatusOr<std::string>("r1"));
  EXPECT_TRUE(ingress_->SnippetHostnames().empty());
}

TEST_F(SnippetTest, ASitesOwnCertificateIsServedForNoOtherHostnameThatItCovers) {
  const tls::ChainAndKey stranger = tls::GenerateSiteAuthority("stranger", absl::Now());
  ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                       tls::IssueSiteCertificate(stranger, "secure.test", absl::Now()));
  ASSERT_OK(Put("/run", "own.pem", own.chain + own.key));
  routes_.snippets = {{"shop", "web", "own.test {\n tls /run/own.pem /run/own.pem\n}"}};
  routes_.sites[{true, 443, "secure.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  ASSERT_OK(Certify("secure.test"));
  EXPECT_EQ(FetchSecurely("secure.test"), absl::StatusOr<std::string>("r1"));
}

TEST_F(SnippetTest, ClientAuthGuardsItsOwnSiteAndLeavesTheOthersAsTheyWere) {
  ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                       tls::IssueSiteCertificate(root_, "me.test", absl::Now()));
  ASSERT_OK(Put("/run", "me.pem", own.chain + own.key));
  routes_.snippets = {
      {"shop", "web",
       "own.test {\n tls {\n client_auth {\n mode require\n }\n }\n respond own\n}"}};
  routes_.sites[{true, 443, "secure.test"}] =
      routes_.sites[{true, 443, "other.test"}] = {Replica(1)};
  ASSERT_OK(Publish());
  ASSERT_OK(Certify("own.test"));
  ASSERT_OK(Certify("secure.test"));
  using Body = absl::StatusOr<std::string>;
  EXPECT_FALSE(FetchSecurely("own.test").ok());
  EXPECT_EQ(FetchSecurely("own.test", "--cert /run/me.pem"), Body("own"));
  EXPECT_EQ(FetchSecurely("secure.test", "-H 'Host: other.test'"), Body("r1"));
  for (const std::string host : {"own.test", "OWN.test:443", "own.test."}) {
    EXPECT_EQ(FetchSecurely("secure.test", "-w '%{http_code}' -H 'Host: " + host + "'"),
              Body("421"));
  }
}

TEST_F(SnippetTest, CaddyComesBackFromACrashWithoutASnippetThatHasLostItsFile) {
  ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                       tls::IssueSiteCertificate(root_, "own.test", absl::Now()));
  ASSERT_OK(Put("/run", "own.pem", own.chain + own.key));
  routes_.snippets = {
      {"shop", "web", "own.test {\n tls /run/own.pem /run/own.pem\n respond own\n}"},
      {"wiki", "app", "http://wiki.test {\n respond wiki\n}"}};
  ASSERT_OK(Publish());
  EXPECT_OK(Health());
  ASSERT_OK(host_->Shell("mv /run/own.pem /run/away.pem"));
  Crash();
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(Health().message(), "x-caddy of web.shop"); }));
  EXPECT_EQ(Fetch("wiki.test"), "200 wiki");
  EXPECT_EQ(Fetch("app.test"), "200 r1");

  ASSERT_OK(host_->Shell("mv /run/away.pem /run/own.pem"));
  EXPECT_OK(StatusOf("shop", "web"));
  EXPECT_EQ(FetchSecurely("own.test"), absl::StatusOr<std::string>("own"));
  EXPECT_TRUE(Eventually([&] { return Health().ok(); }));
}

TEST_F(SnippetTest, APortLeadsOnlyToTheReplicasThatHaveIt) {
  const std::unique_ptr<WebServer> second = Serve(2);
  routes_.snippets = {{"shop", "web", kProxy}};
  Route("web", 2);
  routes_.snippet_backends[{"shop", "web"}] = {Replica(1), {Replica(2).address, 9000}};
  ASSERT_OK(Publish());
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Fetch("shop.test"), "200 r1");
}

TEST_F(SnippetTest, ALogHasOnlyItsOwnSitesRequests) {
  routes_.snippets = {{"shop", "web", "http://shop.test {\n log\n}"},
                      {"wiki", "app", "http://wiki.test {\n respond wiki\n}"}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test", "/?private"), "200 r1");
  EXPECT_EQ(Fetch("wiki.test:80", "/?private"), "200 wiki");
  EXPECT_EQ(Fetch("shop.test", "/?logged"), "200 ");
  const auto log = [&] {
    return host_->Shell("cat " + host_->folders().log + "/caddy.log").value();
  };
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(log(), "?logged"); }));
  EXPECT_THAT(log(), ::testing::Not(HasSubstr("?private")));
}

TEST_F(SnippetTest, ASiteTakesAFinalDotAndHasNoPathBeyondItsAddress) {
  routes_.snippets = {{"shop", "web", "http://api.test/v1/* {\n respond {host}\n}"}};
  routes_.sites[Http("api.test")];
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("api.test.", "/v1/a"), "200 api.test");
  EXPECT_EQ(Fetch("api.test.:80", "/v1/a"), "200 api.test");
  EXPECT_EQ(Fetch("api.test", "/other"), "404 ");
}

TEST_F(SnippetTest, ARejectedSnippetKeepsItsEarlierTextAndDisturbsNoOther) {
  routes_.snippets = {{"shop", "web", kProxy}};
  ASSERT_OK(Publish());
  const std::string loads = Loads();
  routes_.snippets = {{"shop", "web", "http://shop.test {\n nonsense\n}"}};
  EXPECT_THAT(Publish(), StatusIs(absl::StatusCode::kInvalidArgument, "x-caddy of web.shop"));
  EXPECT_EQ(Loads(), loads);

  routes_.snippets.push_back({"wiki", "app", "http://wiki.test {\n respond wiki\n}"});
  EXPECT_FALSE(Publish().ok());
  EXPECT_OK(StatusOf("wiki", "app"));
  EXPECT_FALSE(StatusOf("shop", "web").ok());
  EXPECT_EQ(Fetch("wiki.test"), "200 wiki");
  EXPECT_EQ(Fetch("shop.test", "/own"), "200 web itself");
}

TEST_F(SnippetTest, ACheckGivesTheSitesOrTheFaultAndLoadsNothing) {
  routes_.snippets = {{"blog", "app", "http://blog.test {\n}", {Http("blog.test")}}};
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
