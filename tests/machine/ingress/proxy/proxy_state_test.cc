#include "machine/ingress/proxy/proxy_state.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using Table = routes::RoutingTable;

const Table::Route kSecureRoute = {{true, 8443, "a.test"}};

TEST(ProxyState, ARouteThatNoServingReplicaHasLeadsToNone) {
  Table table = {.http_routes = {{kSecureRoute, {.pool = "web"}}},
                 .pools = {{"web", {.port = 8000}}}};
  const auto pool = [&] { return proxy::ProxyState(table, {}, "").routes.at(kSecureRoute).pool; };
  EXPECT_EQ(pool(), "web");  // The pool holds the requests, or shows its maintenance page.
  table.pools["web"].replicas = {{1}};
  EXPECT_EQ(pool(), "");
  table.http_routes[kSecureRoute].replicas = 1;
  EXPECT_EQ(pool(), "web");
  EXPECT_THAT(proxy::IngressPorts(table), ElementsAre(80, 443, 8443));
}

TEST(ProxyState, ASnippetsSiteLeadsToCaddyOnlyWhileCaddyServesItAndHasReplicas) {
  Table table = {.http_routes = {{kSecureRoute, {.pool = "web"}}},
                 .pools = {{"web", {"shop", "web"}}}};
  EXPECT_EQ(proxy::ProxyState(table, {}, "secret").routes.at(kSecureRoute).pool, "");

  const routes::Backend caddy = {{0x7fd420fb}, 1019};
  const proxy::SnippetSites sites = {
      {kSecureRoute.site, {.listener = caddy, .client_auth = routes::ClientAuth()}}};
  haproxy::DesiredState state = proxy::ProxyState(table, sites, "secret");
  const std::string key = state.routes.at(kSecureRoute).pool;
  EXPECT_THAT(state.pools.at(key).servers, ElementsAre(caddy));
  EXPECT_EQ(state.pools.at(key).settings, (haproxy::BackendSettings{{}, "secret", true}));
  EXPECT_TRUE(state.frontends.client_auth.contains(kSecureRoute.site));

  table.pools["web"].hold = absl::Seconds(30);
  EXPECT_THAT(proxy::ProxyState(table, sites, "secret").pools.at(key).servers, ElementsAre());
}

TEST(ProxyState, ASiteOnAPortWithTheOtherSchemeIsNamed) {
  const Table table = {.http_routes = {{{{false, 8443, "b.test"}}, {}}, {kSecureRoute, {1}}}};
  EXPECT_THAT(proxy::CheckSites(table), StatusIs(absl::StatusCode::kInvalidArgument,
                                                 "http://b.test:8443: that port serves HTTPS"));
}

TEST(ProxyState, MostPoolsAreMoreThanHalf) {
  Table table = {.pools = {{"a", {.unreachable = true}}, {"b", {}}}};
  EXPECT_FALSE(proxy::MostPoolsAreUnreachable(table));
  table.pools["c"].unreachable = true;
  EXPECT_TRUE(proxy::MostPoolsAreUnreachable(table));
}

}  // namespace
}  // namespace uc::testing
