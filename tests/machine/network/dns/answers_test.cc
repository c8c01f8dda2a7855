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
      {kShopContainer, dns::SiteQuestion(false, 80, "example.com"), "refused"},
  };
  dns::ServiceZone zone = Services();
  for (const auto& [client, name, expected] : cases) {
    EXPECT_EQ(Describe(zone.Resolve({name}, client)), expected) << name << " for " << client.bits;
  }
}

TEST(ServiceZoneTest, OnlyAddressQuestionsGetRecordsOrAdvanceTheRotation) {
  dns::ServiceZone zone = Services();
  for (const char* expected : {"2 3", "3 2", "2 3"}) {
    EXPECT_EQ(Describe(zone.Resolve({"rr.web.internal"}, kShopContainer)), expected);
    EXPECT_EQ(Describe(zone.Resolve({"rr.web.internal", dns::RecordType::kOther}, kShopContainer)),
              "");
  }
}

std::vector<dns::Answer::Service> ServicesOf(dns::IngressZone& zone, const std::string& name) {
  return zone.Resolve({name, dns::RecordType::kSrv}).services;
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

TEST(IngressZoneTest, EveryQuestionHasABackend) {
  const routes::Backend replica = {{1}, 8080};
  const routes::Backend fallback = {{2}, 8080};
  dns::IngressZone zone({.sites = {{{false, 80, "Both"}, {replica}},
                                   {{true, 443, "Both"}, {}},
                                   {{true, 8443, "secure"}, {replica}},
                                   {{true, 444, "two"}, {}},
                                   {{true, 443, "two"}, {}},
                                   {{false, 81, "plain"}, {replica}},
                                   {{false, 81, ""}, {fallback}}}});
  const std::vector<std::pair<std::string, routes::Backend>> cases = {
      {dns::SiteQuestion(false, 80, "both"), replica},
      {dns::SiteQuestion(true, 443, "both"), dns::kNoReplicaBackend},
      {dns::SiteQuestion(false, 80, "secure"), dns::RedirectBackend(8443)},
      {dns::SiteQuestion(false, 80, "two"), dns::RedirectBackend(443)},
      {dns::SiteQuestion(true, 443, "secure"), dns::kNotFoundBackend},
      {dns::SiteQuestion(false, 80, "plain"), dns::kNotFoundBackend},
      {dns::SiteQuestion(false, 81, "any.other"), fallback},
      {dns::SiteQuestion(false, 80, "plain.h81._uc"), dns::kNotFoundBackend},
      {dns::PoolLookupQuestion(false, 80, "plain"), dns::kNotFoundBackend},
  };
  for (const auto& [name, backend] : cases) {
    const std::vector<dns::Answer::Service> services = ServicesOf(zone, name);
    ASSERT_EQ(services.size(), 1) << name;
    EXPECT_EQ(services[0].port, backend.port) << name;
    EXPECT_EQ(Describe(zone.Resolve({services[0].target})), absl::StrCat(backend.address.bits))
        << name;
  }
}

TEST(IngressZoneTest, ManyReplicasRotateThroughAnswersThatFit) {
  const std::string hostname(routes::kMaxSiteHostnameLength, 'a');
  routes::RoutingTable routes;
  for (uint32_t i = 0; i < 40; ++i) routes.sites[{true, 65535, hostname}].push_back({{~i}, 80});
  dns::IngressZone zone(routes);
  const std::string name = dns::SiteQuestion(true, 65535, hostname);
  EXPECT_LE(name.size(), 253);
  std::set<std::string> named;
  for (int round = 0; round < 3; ++round) {
    const std::vector<dns::Answer::Service> services = ServicesOf(zone, name);
    EXPECT_EQ(services.size(), dns::IngressZone::kMaxBackendsPerAnswer);
    for (const dns::Answer::Service& service : services) named.insert(service.target);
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

}  // namespace
}  // namespace uc
