// How a request finds its replica.
#include "tests/machine/ingress/haproxy/haproxy_fixture.h"

namespace uc::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(HaproxyTest, TheHostDecidesTheAnswer) {
  const std::string label(59, 'a');
  const std::string longest = absl::StrCat(label, ".", label, ".", label, ".", label, "a");
  desired_.pools["idle"];
  desired_.routes[Http(longest)] = desired_.routes[Http("*.wild.test")] = {"app"};
  desired_.routes[Https("secure.test")] = {"app"};
  desired_.routes[Http("idle.test")] = {"idle"};
  desired_.routes[Http("new.test")] = {};
  desired_.routes[Http("www.app.test")] = {.redirect_to = "app.test"};
  ASSERT_OK(Publish());

  for (const std::string& host : std::vector<std::string>{"app.test", "APP.Test", "app.test:80",
                                                          "app.test.", "a.wild.test", longest}) {
    EXPECT_EQ(Fetch(host), "200 r1") << host;
  }
  EXPECT_EQ(Fetch("idle.test"), "503 This site has no ready replica.\n");
  EXPECT_EQ(Fetch("new.test"), "503 This site has no ready replica.\n");
  EXPECT_EQ(Fetch("secure.test", "/a%20b?c=d"), "308 https://secure.test/a%20b?c=d");
  EXPECT_EQ(Fetch("www.app.test", "/a?b"), "308 http://app.test/a?b");
  for (const std::string& host :
       std::vector<std::string>{"other.test", "127.0.0.1", "[::1]", "app.tes", "app.test.x",
                                "a.b.wild.test", "wild.test"}) {
    EXPECT_THAT(Fetch(host), StartsWith("404 No site")) << host;
  }

  desired_.routes[Http("")] = {"app"};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("other.test"), "200 r1");
  EXPECT_EQ(Fetch("[::1]"), "200 r1");
  EXPECT_EQ(Reloads(), 0);
}

TEST_F(HaproxyTest, TheLongestPathWinsByWholeSegments) {
  const auto second = Serve(2);
  const auto third = Serve(3);
  desired_.frontends.paths = true;
  desired_.pools["api"].servers = {Replica(2)};
  desired_.pools["v2"].servers = {Replica(3)};
  desired_.routes[Http("app.test", "/api")] = {"api"};
  desired_.routes[Http("app.test", "/api/v2.0")] = {"v2"};
  const auto expect_routes = [&] {
    for (const auto& [path, replica] : std::map<std::string, std::string>{{"/", "r1"},
                                                                          {"/apis", "r1"},
                                                                          {"/API", "r1"},
                                                                          {"/?/api", "r1"},
                                                                          {"/api", "r2"},
                                                                          {"/api?a", "r2"},
                                                                          {"/api/v2x0", "r2"},
                                                                          {"/api/v2.0/a", "r3"}}) {
      EXPECT_EQ(Fetch("app.test", path), "200 " + replica) << path;
    }
    EXPECT_THAT(Fetch("app.test:80/api"), Not(HasSubstr("r2")));
  };
  ASSERT_OK(Publish());
  expect_routes();
  desired_.pools["v2"].settings.policy.strip_prefix = true;
  ASSERT_OK(Publish());
  expect_routes();
  EXPECT_THAT(Fetch("app.test", "/api/v2.0/echo|x?a=b"),
              AllOf(HasSubstr("GET /echo|x?a=b "), HasSubstr("x-forwarded-prefix: /api/v2.0\r")));
  EXPECT_THAT(Fetch("app.test", "/api/v2.0?echo"), HasSubstr("GET /?echo "));
}

TEST_F(HaproxyTest, NoOtherSpellingTakesARequestPastAPathsRoute) {
  desired_.frontends.paths = true;
  desired_.pools["closed"];
  desired_.routes[Http("app.test", "/admin")] = {"closed"};
  desired_.routes[Http("app.test", "/a%20b")] = desired_.routes[Http("whole.test")] = {"app"};
  ASSERT_OK(Publish());
  const auto status = [&](const std::string& url) {
    return Curl("--path-as-is -o /dev/null -w %{http_code} " + url);
  };
  for (const std::string path : {"//admin", "/%61dmin/x", "/x/../admin", "/x/%2e%2e", "/./admin"}) {
    EXPECT_EQ(status("app.test" + path), "400") << path;
    EXPECT_EQ(status("whole.test" + path), "200") << path;
  }
  for (const std::string path : {"/x//admin", "/.hidden/a%2Fb", "/a%20b/c", "/100%"})
    EXPECT_EQ(status("app.test" + path), "200") << path;
  EXPECT_EQ(status("app.test/admin//%61"), "503");
}

TEST_F(HaproxyTest, AHostnamesOwnCertificateWinsOverAWildcardsOfAnotherKind) {
  desired_.routes[Https("*.app.test")] = {"app"};
  Certify("*.app.test");
  ASSERT_OK(Publish());
  routes::Certificates certificates = *desired_.certificates;
  ASSERT_OK_AND_ASSIGN(
      certificates.by_hostname["own.app.test"],
      host_->Shell("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mine -keyout - -out -"));
  desired_.certificates = std::make_shared<routes::Certificates>(certificates);
  desired_.routes[Https("own.app.test")] = {"app"};
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("-k https://own.app.test -w %{certs}"), HasSubstr("CN = mine"));
  EXPECT_EQ(Curl("https://other.app.test"), "r1");
}

TEST_F(HaproxyTest, ReplicasTakeTurns) {
  const auto second = Serve(2);
  app().servers.push_back(Replica(2));
  ASSERT_OK(Publish());
  std::string last = Fetch("app.test");
  for (int i = 0; i < 5; ++i) EXPECT_NE(std::exchange(last, Fetch("app.test")), last);
}

TEST_F(HaproxyTest, ACertificateIsAddedReplacedAndRemovedWithoutAReload) {
  desired_.routes[Https("secure.test")] = {"app"};
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("-k https://secure.test"), HasSubstr("(35)"));
  Certify("secure.test");
  ASSERT_OK(Publish());
  EXPECT_EQ(Curl("https://Secure.TEST -w %{http_version}"), "r12");
  EXPECT_THAT(Curl("-k https://other.test"), HasSubstr("(35)"));
  const std::string first = Curl("https://secure.test -w %{certs}");
  Certify("secure.test");
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("https://secure.test -w %{certs}"), AllOf(StartsWith("r1"), Not(first)));
  desired_.routes.erase(Https("secure.test"));
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("-k https://secure.test"), HasSubstr("(35)"));
  EXPECT_EQ(Reloads(), 0);
  EXPECT_OK(host_->Shell("! grep -r PRIVATE /run/uc/haproxy"));
}

TEST_F(HaproxyTest, ChallengesAndTheHealthUrlAreAnsweredOnBothPorts) {
  desired_.certificates = std::make_shared<routes::Certificates>(
      routes::Certificates{.challenges = {{"a-_1", "a-_1.answer"}}});
  desired_.routes[Https("app.test")] = {"app"};
  Certify("app.test");
  ASSERT_OK(Publish());
  for (const std::string site : {"http://app.test", "https://app.test"}) {
    EXPECT_EQ(Curl(site + "/.well-known/acme-challenge/a-_1"), "a-_1.answer");
    EXPECT_EQ(Curl(site + "/.well-known/acme-challenge/other"), "r1");
    EXPECT_EQ(Curl(site + "/.well-known/uc/health"), "ok\n");
  }
  desired_.unhealthy = "drained";
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("any", "/.well-known/uc/health"), "503 drained\n");
  EXPECT_EQ(Fetch("app.test"), "200 r1");
}

TEST_F(HaproxyTest, GrpcReachesAReplicaByHttp2FromTlsAndPlain) {
  const std::string config = host_->scratch().path() + "/h2.cfg";
  ASSERT_OK(WriteFileAtomically(config, R"(listen replica
    mode http
    maxconn 100
    bind 10.210.0.9:8080
    option http-buffer-request
    http-request return content-type text/plain lf-string "HTTP/%[fc_http_major] %[method]"
)"));
  const absl::StatusOr<Child> replica = host_->Run([&] {
    return Child::Spawn({.argv = {"haproxy", "-q", "-f", config}});
  });
  app().servers = {Replica(8)};
  desired_.routes[Https("app.test")] = {"app"};
  Certify("app.test");
  ASSERT_OK(Publish());
  ASSERT_TRUE(Eventually([&] { return Fetch("app.test") == "200 HTTP/1 GET"; }));

  const std::string call = " -d x -H Content-Type:application/";
  EXPECT_EQ(Curl("https://app.test" + call + "grpc"), "HTTP/2 POST");
  EXPECT_EQ(Curl("https://app.test" + call + "grpc-web"), "HTTP/1 POST");
  EXPECT_EQ(Curl("--http2-prior-knowledge app.test" + call + "grpc+proto"), "HTTP/2 POST");

  // Calls that share a connection are held together, and follow their route across a reload.
  app().servers = {};
  app().hold = absl::Minutes(1);
  ASSERT_OK(Publish());
  TaskGroup caller;
  caller.Run([&](const Cancellation&) {
    EXPECT_EQ(Curl("-Z 'https://app.test/[1-20]'" + call + "grpc | grep -o HTTP/2 | wc -l"),
              "20\n");
  });
  EXPECT_TRUE(Eventually([&] {
    const haproxy::RuntimeApi api("/run/uc/haproxy");
    return host_->Run([&] { return api.Run({"show table held", "conn_cur=20"}).ok(); });
  }));
  app().servers = {Replica(8)};
  policy().allow = {"127.0.0.1"};
  ASSERT_OK(Publish());
  caller.Wait();
}

TEST_F(HaproxyTest, AProjectsOwnProxyGetsTheConnectionsThatNoSiteClaims) {
  const auto own = Serve(2);
  desired_.pools[haproxy::kOwnProxyPool].servers = {Replica(2)};
  desired_.routes[Https("app.test")] = {"app"};
  Certify("app.test");
  ASSERT_OK(Publish());
  EXPECT_EQ(Curl("http://any.test:443"), "r2");
  EXPECT_THAT(Curl("--interface 10.210.0.77 https://app.test/echo"),
              AllOf(StartsWith("r1"), HasSubstr("x-forwarded-for: 10.210.0.77\r")));
  desired_.pools.erase(haproxy::kOwnProxyPool);
  ASSERT_OK(Publish());
  EXPECT_EQ(Curl("https://app.test"), "r1");
  EXPECT_THAT(Curl("http://any.test:443"), Not("r2"));
}

TEST_F(HaproxyTest, OnlyATrustedProxyNamesTheVisitor) {
  const auto seen = [&](const std::string& from, const std::string& flags) {
    return Curl(absl::StrCat("--interface ", from, " app.test/echo ", flags));
  };
  const auto is_visitor = [](const std::string& address) {
    return AllOf(HasSubstr("x-forwarded-for: " + address + "\r"),
                 HasSubstr("x-real-ip: " + address + "\r"), Not(HasSubstr("6.6.6.6")));
  };
  const std::string claims =
      "-H 'X-Forwarded-For: 6.6.6.6, 203.0.113.7, 10.210.0.201' -H 'X-Real-IP: 6.6.6.6' "
      "-H 'Forwarded: for=6.6.6.6' -H 'X-Uc-Client-Subject: 6.6.6.6' -H 'X-Forwarded-Proto: https'";
  EXPECT_THAT(seen("10.210.0.200", claims),
              AllOf(is_visitor("10.210.0.200"), HasSubstr("x-forwarded-proto: http\r")));

  desired_.frontends.trusted_proxies = {{"10.210.0.200/30", "2001:db8::/32"}};
  desired_.routes[Https("secure.test")] = {"app"};
  ASSERT_OK(Publish());
  EXPECT_THAT(seen("10.210.0.200", claims),
              AllOf(is_visitor("203.0.113.7"), HasSubstr("x-forwarded-proto: https\r")));
  EXPECT_THAT(seen("10.210.0.99", claims),
              AllOf(is_visitor("10.210.0.99"), HasSubstr("x-forwarded-proto: http\r")));
  EXPECT_THAT(seen("10.210.0.200", "-H 'X-Forwarded-For: 6.6.6.6, junk'"),
              is_visitor("10.210.0.200"));
  EXPECT_THAT(seen("10.210.0.200", claims + " -H Host:secure.test"), StartsWith("r1"));
  EXPECT_EQ(seen("10.210.0.99", claims + " -H Host:secure.test -w %{http_code}"), "308");

  desired_.frontends.trusted_proxies.header = "CF-Connecting-IP";
  ASSERT_OK(Publish());
  EXPECT_THAT(seen("10.210.0.200", claims + " -H 'CF-Connecting-IP: 2001:db9::5'"),
              is_visitor("2001:db9::5"));

  desired_.frontends.trusted_proxies = {{"10.210.0.200"}, /*proxy_protocol=*/true};
  ASSERT_OK(Publish());
  EXPECT_THAT(seen("10.210.0.200", claims + " --haproxy-protocol"), is_visitor("10.210.0.200"));
  EXPECT_THAT(seen("10.210.0.99", claims), is_visitor("10.210.0.99"));
  EXPECT_EQ(seen("10.210.0.99", "--haproxy-protocol -o /dev/null -w %{http_code}"), "400");
  ASSERT_OK_AND_ASSIGN(const std::string answer, host_->Shell(R"(python3 -c 'import socket
s = socket.create_connection(("127.0.0.1", 80), 20, ("10.210.0.200", 0))
s.sendall(b"PROXY TCP4 203.0.113.9 192.0.2.1 1 8443\r\nGET /echo HTTP/1.0\r\nHost: app.test\r\n\r\n")
print(s.makefile(newline="").read())')"));
  EXPECT_THAT(answer, is_visitor("203.0.113.9"));
}

TEST_F(HaproxyTest, ASiteWithClientAuthServesOnlyItsOwnHandshakes) {
  const std::string folder = host_->scratch().path();
  ASSERT_OK(host_->Shell(absl::StrCat("cd ", folder, R"(; for name in friend stranger; do
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
        -keyout $name.key -out $name.pem; done)")));
  const auto as = [&](const char* name) {
    return absl::StrCat(" --cert ", folder, "/", name, ".pem --key ", folder, "/", name, ".key");
  };
  for (const char* hostname : {"private.test", "public.test"}) {
    desired_.routes[Https(hostname)] = {"app"};
    Certify(hostname);
  }
  routes::ClientAuth& auth = desired_.frontends.client_auth[Https("private.test").site];
  auth.authorities = ReadFile(folder + "/friend.pem").value();
  ASSERT_OK(Publish());
  EXPECT_THAT(Curl("https://private.test/echo" + as("friend")),
              HasSubstr("x-uc-client-subject: CN=friend\r"));
  EXPECT_THAT(Curl("https://private.test" + as("stranger")), HasSubstr("curl: ("));
  EXPECT_THAT(Curl("https://private.test"), HasSubstr("curl: ("));
  EXPECT_EQ(Curl("https://public.test"), "r1");
  const std::string status = " -o /dev/null -w %{http_code}";
  EXPECT_EQ(Curl("https://public.test -H Host:private.test" + status), "421");
  auth.fingerprints = {std::string(64, '0')};
  ASSERT_OK(Publish());
  EXPECT_EQ(Curl("https://private.test" + as("friend") + status), "403");
}

}  // namespace
}  // namespace uc::testing
