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
      {"443:8443", {}, "x-ports: [\"app.example.com:8443/https\"]"},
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

TEST(Claims, Port443IsPassedOnWhereNoMachineHasCaddy) {
  plan::ClusterState state = StateWith(Web({}));
  state.machines.front().ingress = false;
  EXPECT_OK(TryClaim({"443:443"}, state));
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
      {Web({}),
       Web({site}),
       {},
       {"https://a.example.com:8443", "--acme-ca", "opening port 8443 reloads"}},
      {Web({}), Web({"a.test:1/https"}), {}, {"https://a.test"}},
      {Web({site}), Web({}), {}, {"closing port 8443 reloads"}},
      {Web({site}), Web({}), {"b.example.com:8443:1/https"}, {}},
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
