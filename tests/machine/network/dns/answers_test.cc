#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text_file.h"
#include "machine/network/dns/forwarder.h"
#include "machine/network/dns/ingress_zone.h"
#include "machine/network/dns/query_limits.h"
#include "machine/network/dns/service_zone.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using namespace std::string_literals;

constexpr Ipv4Address kShopContainer = {100};
constexpr Ipv4Address kBlogContainer = {101};
constexpr Ipv4Address kUnknownClient = {102};
constexpr Ipv4Address kHasOwnServers = {103};

dns::ServiceZone Services() {
  routes::RoutingTable routes;
  routes.names["shop"] = {{"db", {{{1}, "id1", "One"}}},
                          {"web", {{{2}, "id2", "two.example"}, {{3}, "id1", "One"}}},
                          {"my_api.v2", {{{4}}}},
                          {"cache.blog", {{{5}}}},
                          {"idle", {}}};
  routes.names["blog"] = {{"db", {{{6}}}}, {"cache", {{{7}}}}};
  routes.local_projects = {
      {kShopContainer, "shop"}, {kBlogContainer, "blog"}, {kHasOwnServers, "shop"}};
  routes.own_name_servers = {kHasOwnServers};
  return {std::make_shared<routes::RoutingTable>(routes), "id1"};
}

std::string Describe(const std::optional<dns::Answer>& answer) {
  if (!answer) return "forward";
  if (answer->code == dns::ResponseCode::kNoSuchName) return "no such name";
  if (answer->code == dns::ResponseCode::kRefused) return "refused";
  return absl::StrJoin(answer->addresses, " ", [](std::string* out, Ipv4Address address) {
    absl::StrAppend(out, address.bits);
  });
}

TEST(ServiceZoneTest, NamesResolveInTheClientsProject) {
  const std::vector<std::tuple<Ipv4Address, std::string, std::string>> cases = {
      {kShopContainer, "db", "1"},
      {kShopContainer, "db.internal", "1"},
      {kBlogContainer, "db", "6"},
      {kBlogContainer, "db.internal", "6"},
      {kBlogContainer, "db.shop.internal", "1"},
      {kBlogContainer, "web", "forward"},
      {kBlogContainer, "web.internal", "no such name"},
      {kBlogContainer, "nothing.shop.internal", "no such name"},
      {kUnknownClient, "db.internal", "no such name"},
      {kUnknownClient, "db.shop.internal", "1"},
      {kShopContainer, "my_api.v2", "4"},
      {kBlogContainer, "my_api.v2.shop.internal", "4"},
      {kShopContainer, "cache.blog.internal", "5"},
      {kBlogContainer, "cache.blog.internal", "7"},
      {kShopContainer, "idle", ""},
      {kShopContainer, "rr.idle.internal", ""},
      {kShopContainer, "web", "2 3"},
      {kShopContainer, "nearest.web.internal", "3 2"},
      {kBlogContainer, "nearest.web.shop.internal", "3 2"},
      {kShopContainer, "id2.m.web.internal", "2"},
      {kShopContainer, "one.m.web.internal", "3"},
      {kBlogContainer, "two.example.m.web.shop.internal", "2"},
      {kShopContainer, "three.m.web.internal", ""},
      {kShopContainer, "rr.nothing.internal", "no such name"},
      {kShopContainer, "nearest.web", "forward"},
      {kShopContainer, "db.blog", "forward"},
      {kShopContainer, "example.com", "forward"},
      {kHasOwnServers, "example.com", "refused"},
      {kHasOwnServers, "db.internal", "1"},
      {kShopContainer, "host.ec2.internal", "forward"},
      {kShopContainer, dns::PoolQuestion(routes::PoolName("shop", "web"), "80"), "refused"},
  };
  dns::ServiceZone zone = Services();
  for (const auto& [client, name, expected] : cases) {
    EXPECT_EQ(Describe(zone.Resolve({name}, client)), expected) << name << " for " << client.bits;
  }
}

TEST(ServiceZoneTest, APlainNameGivesTheServicesAddressExceptToItsOwnReplicas) {
  constexpr Ipv4Address kOutsider = {104};
  routes::RoutingTable routes;
  routes.names["shop"] = {{"api", {{{1}}, {{2}}}}, {"idle", {}}, {"released", {{{9}}}}};
  const routes::NamedService api = {
      {{50}}, true, {"back"}, {{1, {1}}, {1, {2}}, {2, {3}}, {2, {4}}}};
  const routes::NamedService idle = {{{51}}, false, {"back"}};
  const routes::NamedService open = {{{52}}, true, {"back", "front"}};
  routes.named_services = {
      {{"shop", "api"}, {api}}, {{"shop", "idle"}, {idle}}, {{"shop", "alias"}, {api, idle, open}}};
  for (const Ipv4Address client : {kShopContainer, kOutsider, {1}, {2}, {3}, {4}}) {
    routes.local_projects[client] = "shop";
    routes.networks[client] = {client == kOutsider ? "front" : "back"};
  }
  const std::vector<std::tuple<Ipv4Address, std::string, std::string>> cases = {
      {kShopContainer, "api", "50"},
      {kShopContainer, "idle", "51"},
      {kShopContainer, "alias", "50 52"},
      {kShopContainer, "released", "9"},
      {kShopContainer, "api.internal", "1 2"},
      {kShopContainer, "api.shop.internal", "1 2"},
      {kShopContainer, "tasks.api", "1 2"},
      {kShopContainer, "tasks.idle", ""},
      {kShopContainer, "tasks.example.com", "forward"},
      {{2}, "api", "2 1"},
      {{4}, "api", "4 3"},
      {{4}, "alias", "4 3"},
      {{4}, "idle", "51"},
      {{4}, "tasks.api", "1 2"},
      {kOutsider, "api", "no such name"},
      {kOutsider, "idle", "no such name"},
      {kOutsider, "tasks.api", "no such name"},
      {kOutsider, "alias", "52"},
      {kOutsider, "api.shop.svc.internal", "no such name"},
      {kUnknownClient, "api", "forward"},
      {kUnknownClient, "api.shop.svc.internal", "50"},
      {kUnknownClient, "tasks.api.shop.svc.internal", "1 2"},
      {kUnknownClient, "nearest.api.shop.svc.internal", "1 2"},
      {kUnknownClient, "api.shop.blog.svc.internal", "1 2"},
      {kShopContainer, "example.com.shop.svc.internal", "no such name"},
      {kShopContainer, "api.blog.svc.internal", "no such name"},
      {{4}, "api.shop.svc.internal", "4 3"},
  };
  dns::ServiceZone zone(std::make_shared<routes::RoutingTable>(routes), "id1");
  for (const auto& [client, name, expected] : cases) {
    EXPECT_EQ(Describe(zone.Resolve({name}, client)), expected) << name << " for " << client.bits;
  }
  EXPECT_EQ(Describe(zone.Resolve({"api", dns::RecordType::kOther}, kShopContainer)), "");
  EXPECT_EQ(Describe(zone.Resolve({"api", dns::RecordType::kOther}, {4})), "");
}

TEST(ServiceZoneTest, OnlyAddressQuestionsGetRecordsOrAdvanceTheRotation) {
  dns::ServiceZone zone = Services();
  for (const char* expected : {"2 3", "3 2", "2 3"}) {
    EXPECT_EQ(Describe(zone.Resolve({"rr.web.internal"}, kShopContainer)), expected);
    EXPECT_EQ(Describe(zone.Resolve({"rr.web.internal", dns::RecordType::kOther}, kShopContainer)),
              "");
  }
}

TEST(NetworksTest, ANameResolvesOnlyForClientsOnASharedNetwork) {
  const Ipv4Address web = {1};
  const Ipv4Address api = {2};
  const Ipv4Address db = {3};
  routes::RoutingTable routes = {
      .names = {{"shop", {{"db", {{db}}}}}},
      .local_projects = {{web, "shop"}, {api, "shop"}},
      .networks = {{web, {"front"}}, {api, {"back", "front"}}, {db, {"back"}}}};
  dns::ServiceZone zone(std::make_shared<routes::RoutingTable>(std::move(routes)), "m");
  for (const char* name : {"db", "db.internal", "rr.db.shop.internal"}) {
    EXPECT_EQ(Describe(zone.Resolve({name}, api)), "3") << name;
    EXPECT_EQ(zone.Resolve({name}, web).value_or(dns::Answer()).code,
              dns::ResponseCode::kNoSuchName)
        << name;
  }
  EXPECT_EQ(Describe(zone.Resolve({"db.shop.internal"}, {9})), "3");
}

TEST(IngressZoneTest, APoolHasTheReplicasKnownToHaveThePortOrElseAll) {
  dns::IngressZone zone({.names = {{"shop", {{"web", {{{1}}, {{2}}}}}}},
                         .snippet_backends = {{{"shop", "web"}, {{{2}, 8080}}}}});
  const auto resolve = [&](const char* service, const char* port) {
    return zone.Resolve({dns::PoolQuestion(routes::PoolName("shop", service), port)}).addresses;
  };
  EXPECT_THAT(resolve("web", "8080"), ::testing::ElementsAre(Ipv4Address{2}));
  EXPECT_THAT(resolve("web", "80"), ::testing::ElementsAre(Ipv4Address{1}, Ipv4Address{2}));
  EXPECT_THAT(resolve("db", "80"), ::testing::IsEmpty());
  EXPECT_EQ(zone.Resolve({"example.com"}).code, dns::ResponseCode::kNoSuchName);
}

TEST(IngressZoneTest, ManyReplicasRotateThroughAnswersThatFit) {
  routes::RoutingTable routes;
  for (uint32_t i = 0; i < 40; ++i) routes.names["shop"]["web"].push_back({{i}});
  dns::IngressZone zone(routes);
  std::set<Ipv4Address> named;
  for (int round = 0; round < 3; ++round) {
    const dns::Answer answer =
        zone.Resolve({dns::PoolQuestion(routes::PoolName("shop", "web"), "80")});
    EXPECT_EQ(answer.addresses.size(), dns::kMaxBackendsPerAnswer);
    named.insert(answer.addresses.begin(), answer.addresses.end());
  }
  EXPECT_EQ(named.size(), 40);
}

TEST(MessageTest, DamagedQueriesGetAFittingReplyOrNone) {
  const std::string good =
      "\x12\x34\1\0\0\1\0\0\0\0\0\1\2Db\10internal\0\0\1\0\1\0\0\x29\x10\0\0\0\0\0\0\0"s;
  EXPECT_EQ(dns::ParseQuery(good).value_or(dns::Query{}).question.name, "db.internal");
  std::mt19937 random(1);
  std::set<dns::ResponseCode> error_codes;
  for (int round = 0; round < 3000; ++round) {
    std::string wire = good;
    for (int i = 0; i < 2; ++i) wire[random() % wire.size()] = static_cast<char>(random());
    if (round % 4 == 0) wire.resize(random() % wire.size());
    const std::optional<dns::Query> query = dns::ParseQuery(wire);
    if (!query) continue;
    error_codes.insert(query->error_code);
    const dns::Answer answer = {.addresses = std::vector<Ipv4Address>(round % 100)};
    const std::string reply = dns::EncodeReply(*query, answer, dns::Transport::kUdp);
    ASSERT_EQ(dns::CodeOfReply(wire, reply), dns::ResponseCode::kOk) << round;
    ASSERT_LE(reply.size(), std::max<size_t>(query->udp_size, 512)) << round;
    ASSERT_FALSE(dns::ParseQuery(reply)) << round;
  }
  EXPECT_THAT(error_codes, ::testing::ElementsAre(
                               dns::ResponseCode::kOk, dns::ResponseCode::kFormatError,
                               dns::ResponseCode::kNotImplemented, dns::ResponseCode::kBadVersion));
}

TEST(NameServersTest, ParsingToleratesUntidyFilesAndSkipsOurOwnAddress) {
  EXPECT_THAT(dns::ParseNameServers(
                  *DecodeText("\xef\xbb\xbfnameserver 192.0.2.1\r\n# nameserver 192.0.2.2\n"
                              "nameserver 10.210.0.1\nnameserver\nnameserver example.com\n"
                              "search x\n nameserver\t2001:db8::1;old\nnameserver 127.0.0.53\n"
                              "nameserver 192.0.2.4"),
                  *Ipv4Address::Parse("10.210.0.1")),
              ::testing::ElementsAre("192.0.2.1", "2001:db8::1", "127.0.0.53"));
}

TEST(QueryLimitsTest, TheRateIsPerClientAndSecond) {
  dns::RateLimit limit(1);
  EXPECT_TRUE(limit.Admit({1}, absl::FromUnixSeconds(1)));
  EXPECT_FALSE(limit.Admit({1}, absl::FromUnixMillis(1999)));
  EXPECT_TRUE(limit.Admit({2}, absl::FromUnixMillis(1999)));
  EXPECT_TRUE(limit.Admit({1}, absl::FromUnixSeconds(2)));
}

TEST(QueryLimitsTest, OneClientCannotTakeEveryPermit) {
  dns::ConcurrencyLimit limit(2, 1);
  dns::ConcurrencyLimit::Permit first = limit.TryAcquire({1});
  EXPECT_EQ(limit.TryAcquire({1}), nullptr);
  const dns::ConcurrencyLimit::Permit second = limit.TryAcquire({2});
  EXPECT_NE(second, nullptr);
  EXPECT_EQ(limit.TryAcquire({3}), nullptr);
  first.reset();
  EXPECT_NE(limit.TryAcquire({1}), nullptr);
}

TEST(NetworksTest, ShortNamesCrossASharedNetworkUnlessTheyAreOwnOrAmbiguous) {
  const Ipv4Address proxy = {1};
  const Ipv4Address stranger = {2};
  const Ipv4Address on_host = {3};
  routes::RoutingTable routes;
  routes.local_projects = {{proxy, "front"}, {stranger, "other"}, {on_host, "front"}};
  routes.networks = {{proxy, {"edge"}}, {stranger, {"other_default", "uc-joined-defaults"}}};
  const auto add = [&](const std::string& project, const std::string& name, uint32_t address,
                       const routes::Networks& networks, bool shared = true) {
    routes.names[project][name];
    routes.named_services[{project, name}].push_back(
        {.addresses = {{address}}, .networks = networks, .shared = shared});
  };
  add("wiki", "wiki", 50, {"edge", "back", "uc-joined-defaults"});
  add("wiki", "inner", 50, {"back"});
  add("wiki", "linked", 50, {"edge"}, /*shared=*/false);
  add("wiki", "agent", 51, {});
  add("wiki", "web", 52, {"edge"});
  add("my-blog", "web", 53, {"edge"});
  add("wiki", "db", 54, {"edge"});
  add("front", "db", 55, {"edge"});
  add("wiki", "cache", 56, {"edge"});
  routes.names["front"]["cache"];
  add("front", "example.com", 57, {"back"});
  routes.external_links[proxy] = {{"site", "my-blog_web_1"}, {"gone", "nothing"}, {"db", "wiki"}};

  const std::vector<std::tuple<Ipv4Address, std::string, std::string>> cases = {
      {proxy, "wiki", "50"},
      {proxy, "wiki.front.svc.internal", "50"},
      {proxy, "wiki.other.svc.internal", "no such name"},
      {proxy, "wiki.edge", "50"},
      {proxy, "db.edge", "55"},
      {proxy, "inner.back", "forward"},
      {proxy, "inner", "forward"},
      {proxy, "linked", "forward"},
      {proxy, "agent", "forward"},
      {proxy, "web", "no such name"},
      {proxy, "web.wiki.svc.internal", "52"},
      {proxy, "my-blog-web-1", "53"},
      {proxy, "db", "55"},
      {proxy, "cache", ""},
      {proxy, "example.com", "forward"},
      {proxy, "site", "53"},
      {proxy, "gone", "no such name"},
      {stranger, "wiki", "forward"},
      {stranger, "wiki-wiki-1", "forward"},
      {stranger, "site", "forward"},
      {on_host, "wiki", "forward"},
  };
  dns::ServiceZone zone(std::make_shared<routes::RoutingTable>(routes), "id1");
  for (const auto& [client, name, expected] : cases)
    EXPECT_EQ(Describe(zone.Resolve({name}, client)), expected) << name << " for " << client.bits;
}

}  // namespace
}  // namespace uc
