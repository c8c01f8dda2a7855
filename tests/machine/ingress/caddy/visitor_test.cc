#include "absl/strings/match.h"
#include "tests/machine/ingress/caddy/fixture.h"

namespace uc::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(SnippetTest, RulesAndPlaceholdersSeeTheVisitorAndNeverTheLoopbackHop) {
  ASSERT_OK(Deploy(R"(http://plain.test {
                        @yes remote_ip private_ranges
                        respond @yes private
                        respond public
                      }
                      http://negated.test {
                        @no not remote_ip private_ranges
                        respond @no public
                        respond private
                      }
                      http://expression.test {
                        @yes expression remote_ip('127.0.0.0/8', '10.0.0.0/8', 'fd00::/8')
                        respond @yes private
                        respond public
                      }
                      http://vars.test {
                        @yes vars {remote_host} 127.0.0.1 10.1.2.3 fd00::1
                        respond @yes private
                        respond public
                      }
                      http://errors.test {
                        error 500
                        handle_errors {
                          @yes remote_ip private_ranges
                          respond @yes private 200
                          respond public 200
                        }
                      }
                      http://shown.test {
                        respond "{remote_host} {client_ip} {remote}"
                      })"));
  for (const std::string site : {"plain", "negated", "expression", "vars", "errors"}) {
    for (const char* visitor : {"203.0.113.7", "2001:db8::1"}) {
      EXPECT_EQ(Fetch(site + ".test", "/", {.visitor = visitor}), "200 public") << site;
    }
    for (const char* visitor : {"10.1.2.3", "fd00::1"}) {
      EXPECT_EQ(Fetch(site + ".test", "/", {.visitor = visitor}), "200 private") << site;
    }
  }
  EXPECT_EQ(Fetch("shown.test"), "200 203.0.113.7 203.0.113.7 203.0.113.7:0");
  EXPECT_EQ(Fetch("shown.test", "/", {.visitor = "fd00::1"}), "200 fd00::1 fd00::1 [fd00::1]:0");
}

TEST_F(SnippetTest, ARuleNeverMatchesBecauseItsSiteRemovedTheHeader) {
  const absl::Status deployed = Deploy(R"(http://a.test {
                                            request_header -X-Forwarded-*
                                            @yes remote_ip private_ranges
                                            respond @yes private
                                            respond public
                                          })");
  if (deployed.ok()) {
    EXPECT_EQ(Fetch("a.test"), "200 public");
  } else {
    EXPECT_THAT(deployed, StatusIs(absl::StatusCode::kInvalidArgument, "with Caddy 2.6"));
  }
}

TEST_F(SnippetTest, TheAppGetsTheVisitorAloneAndIpHashSpreadsVisitors) {
  const std::unique_ptr<WebServer> second = Serve(2);
  Route("web", {1, 2});
  ASSERT_OK(Deploy(R"(a.test {
                        reverse_proxy {{upstreams 8080}} {
                          lb_policy ip_hash
                          header_up X-Real-IP {remote_host}
                        }
                      }
                      php.test {
                        php_fastcgi {{upstreams 9000}}
                      })"));
  EXPECT_THAT(
      Fetch("a.test", "/echo", {.https = true, .headers = {"X-Uc-Client-Subject: CN=made-up"}}),
      AllOf(HasSubstr("X-Forwarded-For: 203.0.113.7\r\n"), HasSubstr("X-Real-Ip: 203.0.113.7\r\n"),
            HasSubstr("X-Forwarded-Proto: https\r\n"), Not(HasSubstr("X-Uc-"))));
  std::set<std::string> answers;
  for (int i = 0; i < 8; ++i) {
    const Visit visit = {.https = true, .visitor = absl::StrCat("203.0.113.", i)};
    EXPECT_EQ(*answers.insert(Fetch("a.test", "/", visit)).first, Fetch("a.test", "/", visit));
  }
  EXPECT_THAT(answers, ::testing::ElementsAre("200 r1", "200 r2"));
  EXPECT_THAT(server_->Describe().value().config,
              HasSubstr(R"("REMOTE_ADDR": "{http.vars.uc_visitor}")"));
}

TEST_F(SnippetTest, TheSecretIsDemandedAndNeverShownAndALogHasOnlyItsOwnSite) {
  routes_.snippets = {{"shop", "web", R"(http://shop.test {
                                           log
                                           reverse_proxy /broken {{upstreams 1}}
                                         }
                                         http://masked.test {
                                           respond {remote_host}
                                           log {
                                             format filter {
                                               wrap console
                                               fields {
                                                 request>remote_ip ip_mask {
                                                   ipv4 24
                                                 }
                                               }
                                             }
                                           }
                                         })"},
                      {"wiki", "app", "http://wiki.test {\n respond wiki\n}"}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("wiki.test", "/", {.with_secret = false}), "403 ");
  EXPECT_EQ(Fetch("wiki.test", "/", {.headers = {"X-Uc-Secret: a"}, .with_secret = false}), "403 ");
  EXPECT_EQ(Fetch("wiki.test:80", "/?private"), "200 wiki");
  EXPECT_EQ(Fetch("shop.test", "/broken"), "502 ");
  EXPECT_EQ(Fetch("masked.test", "/", {.visitor = "192.0.2.9"}), "200 192.0.2.9");
  EXPECT_EQ(Fetch("shop.test", "/?logged"), "200 ");
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(Log(), "?logged"); }));
  EXPECT_THAT(Log(), AllOf(HasSubstr("203.0.113.7"), HasSubstr("masked.test")));
  for (const std::string& hidden :
       std::vector<std::string>{server_->Secret(), "?private", "192.0.2.9", "127.0.0.1"}) {
    EXPECT_THAT(Log(), Not(HasSubstr(hidden)));
  }
  EXPECT_THAT(server_->Describe().value().config, Not(HasSubstr(server_->Secret())));
}

TEST_F(SnippetTest, ASitesOwnCertificateIsHandedOverForThatSiteAlone) {
  const tls::ChainAndKey own = Issue("other.test");
  ASSERT_OK(Put("/run/own.pem", own.key + own.chain));
  ASSERT_OK(Put("/run/wrong.key", Issue("own.test").key));
  ASSERT_OK(Deploy("own.test {\n tls /run/own.pem /run/own.pem\n}\nother.test {\n}"));
  EXPECT_EQ(Sites().at(Https("own.test")).chain, own.chain);
  EXPECT_EQ(Sites().at(Https("own.test")).key, own.key);
  EXPECT_EQ(Sites().at(Https("other.test")).chain, "");
  EXPECT_THAT(Check({"shop", "web", "own.test {\n tls /run/own.pem /run/wrong.key\n}"}),
              HasSubstr("/run/wrong.key must hold the key of /run/own.pem"));
}

TEST_F(SnippetTest, ClientAuthIsHandedOverAndOnlyItsSitesBelieveTheHeaders) {
  const tls::ChainAndKey me = tls::GenerateSiteAuthority("me", absl::Now());
  ASSERT_OK(Put("/run/root.pem", root_.chain));
  ASSERT_OK(Put("/run/me.pem", me.chain));
  const auto site = [](const char* hostname, const char* options) {
    return absl::StrCat(hostname, " {\n tls {\n client_auth {\n", options,
                        "\n}\n}\n respond {tls_client_subject}\n}\n");
  };
  ASSERT_OK(Deploy(site("must.test", "trusted_ca_cert_file /run/root.pem") +
                   site("may.test", "mode verify_if_given\n trusted_ca_cert_file /run/root.pem") +
                   site("pin.test", "mode require\n trusted_leaf_cert_file /run/me.pem") +
                   "open.test {\n respond {tls_client_subject}\n}"));
  const auto sites = Sites();
  EXPECT_EQ(sites.at(Https("must.test")).client_auth, (routes::ClientAuth{true, root_.chain}));
  EXPECT_EQ(sites.at(Https("may.test")).client_auth, (routes::ClientAuth{false, root_.chain}));
  EXPECT_EQ(
      sites.at(Https("pin.test")).client_auth,
      (routes::ClientAuth{true, me.chain, {tls::DescribeCertificate(me.chain)->fingerprint}}));
  EXPECT_EQ(sites.at(Https("open.test")).client_auth, std::nullopt);

  const Visit verified = {.https = true,
                          .headers = {"X-Uc-Client-Der: MII=", "X-Uc-Client-Subject: CN=me"}};
  EXPECT_EQ(Fetch("must.test", "/", verified), "200 CN=me");
  EXPECT_EQ(Fetch("may.test", "/", verified), "200 CN=me");
  EXPECT_THAT(Fetch("open.test", "/", verified), AllOf(StartsWith("200"), Not(HasSubstr("CN="))));
  EXPECT_THAT(Fetch("may.test", "/", {.https = true}), StartsWith("200"));
  for (const char* host : {"must.test", "MUST.test:443", "must.test."}) {
    EXPECT_EQ(Fetch(host, "/", {.https = true}), "403 ") << host;
  }
}

TEST_F(SnippetTest, WhatWouldActOnAWrongValueIsRefusedWithARemedy) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"tls {\n client_auth {\n mode require\n}\n}", "needs trusted_ca_cert_file"},
      {"respond {http.request.remote.host/24}", "match with remote_ip"},
      {"respond {http.request.tls.client.san.emails}", "{tls_client_subject}"},
      {"@no vars {tls_client_serial} 7\n abort @no", "match {tls_client_fingerprint}"},
      {"@no vars {tls_version} tls1.2\n abort @no", "not the visitor's"}};
  for (const auto& [text, message] : faults) {
    EXPECT_THAT(Deploy("a.test {\n" + text + "\n}"),
                StatusIs(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST_F(SnippetTest, ASettingWithNoEffectStopsAPlanButNotASnippetThatIsStored) {
  const std::string trusting =
      "http://a.test {\n reverse_proxy {{upstreams 8080}} {\n trusted_proxies 192.0.2.0/24\n}\n}";
  const std::string strict = "b.test {\n tls {\n protocols tls1.3\n}\n}";
  EXPECT_THAT(Check({"shop", "web", trusting}), HasSubstr("--trusted-proxy"));
  EXPECT_THAT(Check({"shop", "web", strict}), HasSubstr("remove `protocols`"));

  routes_.snippets = {{"", "", strict, {Https("b.test")}}, {"shop", "web", trusting}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("a.test"), "200 r1");
  EXPECT_EQ(Check({"wiki", "app", "c.test {\n}"}), "https://c.test:443>0");
}

}  // namespace
}  // namespace uc::testing
