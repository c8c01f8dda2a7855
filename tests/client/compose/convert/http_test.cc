// From x-http to specs.
#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

constexpr char kApiPort[] =
    "ports { protocol: PROTOCOL_HTTPS container_port: 80 hostname: 'a.test' path: '/api' } ";

// A file whose service has a site, and these lines under x-http from line 6 on.
std::string WithHttp(const std::string& lines) {
  return Web("x-ports: [a.test/api:80]\nx-http:\n  " +
             absl::StrReplaceAll(lines, {{"\n", "\n  "}}));
}

TEST_F(ComposeTest, EachHttpKeyReachesTheSpec) {
  for (const auto& [lines, expected] : Cases{
           {"strip_prefix: true\nsticky: yes", "http { strip_prefix: true sticky: true }"},
           {"strip_prefix: false\nmax_body: 0\nheaders: {}", ""},
           {"allow: [10.0.0.0/8, '::1']", "http { allow: ['10.0.0.0/8', '::1'] }"},
           {"allow: 10.0.0.1", "http { allow: '10.0.0.1' }"},
           {"rate_limit: 100/5m", "http { rate_limit { requests: 100 period { seconds: 300 } } }"},
           {"rate_limit: 10/s", "http { rate_limit { requests: 10 period { seconds: 1 } } }"},
           {"max_body: 10MB", "http { max_body_bytes: 10485760 }"},
           {"timeout: 1m\nstream_timeout: 7d",
            "http { response_timeout { seconds: 60 } stream_timeout { seconds: 604800 } }"},
           {"hold: 0\ndrain: 2s", "http { hold {} drain { seconds: 2 } }"},
           {"headers:\n  Server:\n  x-a: 0\n  B: >\n    c\n    d\n",
            R"(http { headers { key: "Server" } headers { key: "x-a" value: "0" }
                      headers { key: "B" value: "c d" } })"},
           {"redirect_from: [WWW.a.test]",
            R"(ports { protocol: PROTOCOL_HTTPS mode: MODE_REDIRECT hostname: "www.a.test"
                       redirect_to: "a.test" })"}}) {
    ExpectWeb(WithHttp(lines), kApiPort + expected);
  }
  ExpectWeb(Web("x-http: {drain: 1s}\ndeploy: {endpoint_mode: dnsrr}"),
            "http { drain { seconds: 1 } } endpoint_mode: ENDPOINT_MODE_DNSRR");
}

TEST_F(ComposeTest, ABadHttpValueIsReportedOnItsLine) {
  for (const auto& [line, error] : Cases{{"stiky: true", "sticky"},
                                         {"allow: [office]", "expected an IP address"},
                                         {"allow: []", "names no address"},
                                         {"rate_limit: 100", "such as 100/1m"},
                                         {"rate_limit: 0/s", "must be from 1"},
                                         {"max_body: -1", "x-http.max_body"},
                                         {"timeout: 30", "with its unit"},
                                         {"hold: 11m", "to 10m"},
                                         {"headers: {Connection: close}", "up to the ingress"},
                                         {"redirect_from: [a.test]", "where the redirects lead"},
                                         {"redirect_from: ['http://b.test']", "only a hostname"},
                                         {"basic_auth: nobody", "is not declared"}}) {
    const std::string errors = Errors(WithHttp("drain: 1s\n" + line));
    EXPECT_THAT(errors, HasSubstr("compose.yaml:7:")) << line;
    EXPECT_THAT(errors, HasSubstr(error));
  }
}

TEST_F(ComposeTest, HttpKeysNeedASiteThatTheyCanActOn) {
  for (const auto& [lines, error] :
       Cases{{"ports: ['81:80']\nx-http: {allow: 10.0.0.1}", "the service has none"},
             {"x-ports: [80/https]\nx-http: {redirect_from: b.test}", "needs a hostname"},
             {"x-caddy: 'a.test {\n}'\nx-http: {sticky: true}", "cannot go with x-caddy"},
             {"x-caddy: 'a.test {\n}'\nx-http: {redirect_from: b.test}", "cannot go with x-caddy"},
             {"deploy: {endpoint_mode: round}", "expected vip or dnsrr"}}) {
    EXPECT_THAT(Errors(Web(lines)), HasSubstr(error));
  }
  EXPECT_THAT(Errors(Web("x-ports: [a.test/a*:80]\nx-http: {sticky: true}")),
              Not(HasSubstr("x-http.sticky")));
}

TEST_F(ComposeTest, BasicAuthTakesItsUsersFromEachKindOfSecret) {
  const std::string file = WithHttp("basic_auth: staff") + "\nsecrets:\n  staff: ";
  const std::string port = kApiPort;
  Write("users", "# staff\r\nann:a\r\nbo:b\r\n");
  ExpectWeb(file + "{file: users}", port + R"(http { basic_auth { users: "ann:a\nbo:b" } })");
  ExpectWeb(file + "{external: true, name: crew}", port + "http { basic_auth { secret: 'crew' } }");
  ASSERT_OK_AND_ASSIGN(ComposeProject project, Load(file + "{x-command: 'echo ann:c'}"));
  ASSERT_OK(ResolveSecrets(project, Cancellation::Never(), /*use_terminal=*/false));
  EXPECT_EQ(project.deployment.services(0).http().basic_auth().ShortDebugString(),
            R"(users: "ann:c")");
  Write("users", "ann:$2y$05$abc\n");
  EXPECT_THAT(Errors(file + "{file: users}"), HasSubstr("the secret staff: line 1 holds"));
}

TEST_F(ComposeTest, APasswordInPlaceOfASecretsNameIsNotShown) {
  for (const char* value : {"ann:hunter2", "{ann: hunter2}", "['ann:hunter2']"}) {
    const std::string errors = Errors(WithHttp(std::string("basic_auth: ") + value));
    EXPECT_THAT(errors, HasSubstr("the name of a top-level secret"));
    EXPECT_THAT(errors, Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace uc::compose
