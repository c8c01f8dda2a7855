#include "machine/network/dns/released_caddy.h"

#include <set>

#include "absl/strings/strip.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

std::vector<dns::Answer::Service> ServicesOf(dns::ReleasedCaddyZone& zone,
                                             const std::string& name) {
  return zone.Resolve({name, dns::RecordType::kSrv}).value_or(dns::Answer()).services;
}

std::vector<Ipv4Address> AddressesOf(dns::ReleasedCaddyZone& zone, absl::string_view name) {
  return zone.Resolve({std::string(name)}).value_or(dns::Answer()).addresses;
}

TEST(ReleasedCaddyZoneTest, EveryQuestionHasABackend) {
  const routes::Backend replica = {{1}, 8080};
  const routes::Backend fallback = {{2}, 8080};
  dns::ReleasedCaddyZone zone({.running = true,
                               .sites = {{{false, 80, "Both"}, {replica}},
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
    EXPECT_EQ(AddressesOf(zone, services[0].target), std::vector{backend.address}) << name;
  }
}

TEST(ReleasedCaddyZoneTest, ManyReplicasRotateThroughAnswersThatFit) {
  const std::string hostname(routes::kMaxSiteHostnameLength, 'a');
  dns::ReleasedCaddy caddy = {.running = true};
  for (uint32_t i = 0; i < 40; ++i) caddy.sites[{true, 65535, hostname}].push_back({{~i}, 80});
  dns::ReleasedCaddyZone zone(caddy);
  const std::string name = dns::SiteQuestion(true, 65535, hostname);
  EXPECT_LE(name.size(), 253);
  std::set<std::string> named;
  for (int round = 0; round < 3; ++round) {
    const std::vector<dns::Answer::Service> services = ServicesOf(zone, name);
    EXPECT_EQ(services.size(), dns::kMaxBackendsPerAnswer);
    for (const dns::Answer::Service& service : services) named.insert(service.target);
  }
  EXPECT_EQ(named.size(), 40);
}

TEST(ReleasedCaddyZoneTest, AGrpcRequestLearnsThePoolOfItsSite) {
  dns::ReleasedCaddyZone zone({.running = true, .sites = {{{true, 443, "api"}, {{{7}, 50051}}}}});
  const auto services = ServicesOf(zone, dns::PoolLookupQuestion(true, 443, "api"));
  ASSERT_EQ(services.size(), 1);
  const std::string& target = services[0].target;
  EXPECT_THAT(target, ::testing::StartsWith("p50051."));
  EXPECT_EQ(AddressesOf(zone, target), std::vector{dns::kAlwaysOkBackend.address});
  EXPECT_EQ(AddressesOf(zone, absl::StripSuffix(target, dns::kPoolLookupZone)),
            std::vector{Ipv4Address{7}});
}

TEST(ReleasedCaddyZoneTest, AnswersNothingUnlessThatCaddyRuns) {
  dns::ReleasedCaddyZone zone(dns::ReleasedCaddy{});
  EXPECT_FALSE(zone.Resolve({dns::SiteQuestion(false, 80, "any"), dns::RecordType::kSrv}));
}

}  // namespace
}  // namespace uc
