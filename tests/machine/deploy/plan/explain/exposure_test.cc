// Tests which ports and hostnames a service may publish, and the plan's notices about them.
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/explain/exposure_notices.h"
#include "resolver/port_syntax.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using Ports = std::vector<std::string>;

v1::ServiceSpec Web(const Ports& ports, const std::string& caddyfile = "") {
  v1::ServiceSpec spec;
  spec.set_name("web");
  spec.set_caddyfile(caddyfile);
  for (const std::string& port : ports) *spec.add_ports() = ParsePort(port).value();
  return spec;
}

v1::ServiceSpec Guarded(v1::ServiceSpec spec) {
  spec.mutable_http()->mutable_basic_auth()->set_users("ann:pw");
  spec.mutable_http()->add_allow("10.0.0.0/8");
  return spec;
}

// Returns a state in which `web` belongs to the project being planned, and another project holds
// the ports in `other`.
plan::ClusterState StateWith(const v1::ServiceSpec& web, const Ports& other = {}) {
  plan::ClusterState state;
  state.machines.emplace_back().name = "m1";
  state.committed["web"] = web;
  for (const v1::PortSpec& port : web.ports()) state.claims.push_back({"shop", "web", port});
  for (const std::string& port : other) {
    state.claims.push_back({"blog", "other", ParsePort(port).value()});
  }
  return state;
}

absl::Status TryClaim(const Ports& ports, const plan::ClusterState& state) {
  v1::Deployment deployment;
  deployment.set_project("shop");
  *deployment.add_services() = Web(ports);
  return plan::ClaimsAfterCommit(deployment, state).status();
}

TEST(Claims, APortHasOneHolderAndSomeAreReserved) {
  const std::vector<std::tuple<std::string, Ports, std::string>> cases = {
      {"5432:5432", {"5432:1/udp"}, ""},
      {"80:8000", {"a.example.com:8000/http"}, ""},
      {"a.example.com:8000/http", {"80:8000"}, ""},
      {"443:443/udp", {}, ""},
      {"5432:5432", {"5432:1"}, "port 5432 is held by the service other.blog"},
      {"5432:5432", {"127.0.0.1:5432:1@host"}, "port 5432 is held"},
      {"80:8000", {"80:1"}, "port 80 is held"},
      {"8443:1", {"a.example.com:8443:1/https"}, "port 8443 is held"},
      {"443:8443", {"a.example.com:8000/https"}, ""},
      {"a.example.com:8000/https", {"443:8443"}, ""},
      {"443:8443", {"443:1"}, "port 443 is held"},
      {"a.example.com/api:1", {"a.example.com/blog:1"}, "the hostname a.example.com is held"},
      {"22:22", {}, "left to the machines' sshd"},
      {"a.example.com:22:80/http", {}, "left to the machines' sshd"},
      {"51820:1/udp", {}, "is the mesh's"}};
  for (const auto& [port, held, error] : cases) {
    const absl::Status status = TryClaim({port}, StateWith(Web({}), held));
    EXPECT_EQ(status.ok(), error.empty()) << port << " " << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(error));
  }
}

TEST(Claims, AWildcardAndAHostnameUnderItHaveOneHolder) {
  v1::PortSpec wildcard = ParsePort("a.example.com:1/http").value();
  wildcard.set_mode(v1::PortSpec::MODE_SNIPPET);
  wildcard.set_hostname("*.example.com");
  plan::ClusterState state = StateWith(Web({}));
  state.claims.push_back({.port = wildcard});
  EXPECT_THAT(
      TryClaim({"a.example.com:1/http"}, state),
      StatusIs(absl::StatusCode::kAlreadyExists, "*.example.com is held by the global snippet"));
  EXPECT_OK(TryClaim({"a.b.example.com:1/http"}, state));

  v1::Deployment deployment;
  *(*deployment.add_services() = Web({})).add_ports() = wildcard;
  EXPECT_THAT(
      plan::ClaimsAfterCommit(deployment, StateWith(Web({}), {"a.example.com:1/http"})).status(),
      StatusIs(absl::StatusCode::kAlreadyExists, "a.example.com is held by the service other"));
}

TEST(Claims, TheServicesOfAProjectShareAHostnameUnderDifferentPaths) {
  plan::ClusterState state = StateWith(Web({}));
  state.claims.push_back({"shop", "api", ParsePort("a.example.com/api:1").value()});
  EXPECT_OK(TryClaim({"a.example.com:1", "a.example.com/api/v2:1"}, state));
  EXPECT_THAT(TryClaim({"a.example.com/api/:2"}, state),
              StatusIs(absl::StatusCode::kAlreadyExists,
                       "the path a.example.com/api is held by the service api.shop"));
  state.claims.back().port.clear_path();
  for (const auto mode : {v1::PortSpec::MODE_SNIPPET, v1::PortSpec::MODE_REDIRECT}) {
    state.claims.back().port.set_mode(mode);
    EXPECT_THAT(TryClaim({"a.example.com/docs:1"}, state),
                StatusIs(absl::StatusCode::kAlreadyExists, "the hostname a.example.com is held"));
  }
}

TEST(Claims, AServiceMayTurnItsHostPortIntoOneOfTheCluster) {
  EXPECT_OK(TryClaim({"7000:1"}, StateWith(Web({"7000:1@host"}))));
}

TEST(ExposureNotices, NameWhatBecomesPublicAndEachReload) {
  const std::string site = "a.example.com:8443:1/https";
  const std::vector<std::tuple<v1::ServiceSpec, v1::ServiceSpec, Ports, Ports>> cases = {
      {Web({"7000:1"}), Web({"7000:2", "127.0.0.1:9:9@host"}), {}, {}},
      {Web({}), Web({"a.example.com:1/http"}), {}, {"public at http://a.example.com"}},
      {Web({"127.0.0.1:9:9@host"}), Web({"9:9"}), {}, {"TCP port 9 on every machine"}},
      {Web({}), Web({"9:9/udp@host"}), {}, {"UDP port 9 on the machines of its replicas"}},
      {Web({}), Web({site}), {}, {"https://a.example.com:8443", "--acme-ca"}},
      {Web({"a.test:1"}), Web({"a.test:1", "a.test/api:2"}), {}, {"public at https://a.test/api"}},
      {Web({site}), Web({}), {}, {}},
      {Web({}), Web({"443:1"}), {}, {"TCP port 443 on every machine", "what no site claims"}},
      {Guarded(Web({site})), Guarded(Web({site})), {}, {}},
      {Guarded(Web({site})), Web({site}), {}, {"ask for no password", "answer every address"}},
      {Guarded(Web({site})), Web({}), {}, {}},
      {Web({"a.test:1/http"}), Guarded(Web({"a.test:1/http"})), {}, {"passwords unencrypted"}},
      {Web({}, "a"), Web({}, "a"), {}, {}},
      {Web({}, "a"), Web({}, "b"), {}, {"changing its x-caddy reloads"}}};
  for (const auto& [before, after, others, expected] : cases) {
    SCOPED_TRACE(after.DebugString());
    const std::vector<v1::Notice> notices =
        plan::ExposureNotices(&after, "web", StateWith(before, others));
    ASSERT_EQ(notices.size(), expected.size());
    for (size_t i = 0; i < notices.size(); ++i) {
      EXPECT_THAT(notices[i].message(), HasSubstr(expected[i]));
    }
  }
  EXPECT_THAT(plan::ExposureNotices(nullptr, "web", StateWith(Web({}, "a"))).at(0).message(),
              HasSubstr("removing its x-caddy reloads"));
}

}  // namespace
}  // namespace uc::testing
