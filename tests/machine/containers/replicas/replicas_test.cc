#include "machine/containers/replicas/address_pool.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/containers/replicas/fences.h"
#include "machine/containers/replicas/search_domains.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/containers/replicas/host_fixture.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

TEST(PickAddress, PrefersUnusedThenEarliestReleased) {
  const Ipv4Prefix subnet = *Ipv4Prefix::Parse("10.0.0.0/29");
  const absl::Time now = absl::FromUnixSeconds(1000);
  const std::set<Ipv4Address> used = {subnet.At(2), subnet.At(3), subnet.At(4)};
  EXPECT_EQ(replicas::PickAddress(subnet, {}, {}, {}, now).value(), subnet.At(2));
  EXPECT_EQ(
      replicas::PickAddress(subnet, used, {{subnet.At(5), now - absl::Hours(1)}}, {}, now).value(),
      subnet.At(6));
  const std::map<Ipv4Address, absl::Time> released = {{subnet.At(5), now},
                                                      {subnet.At(6), now - absl::Seconds(1)}};
  EXPECT_THAT(replicas::PickAddress(subnet, used, released, {}, now).status(),
              StatusIs(Code::kUnavailable, "moments ago"));
  EXPECT_EQ(
      replicas::PickAddress(subnet, used, released, {}, now + replicas::kAddressReuseDelay).value(),
      subnet.At(6));
  EXPECT_THAT(replicas::PickAddress({subnet.first, 30}, used, {}, {}, now).status(),
              StatusIs(Code::kResourceExhausted, "in use"));
}

TEST(PickAddress, TakesAStoppedReplicasAddressOnlyIfNoOtherIsFree) {
  const Ipv4Prefix subnet = *Ipv4Prefix::Parse("10.0.0.0/29");
  const absl::Time now = absl::FromUnixSeconds(1000);
  const std::set<Ipv4Address> used = {subnet.At(2), subnet.At(3), subnet.At(4), subnet.At(5)};
  const auto pick = [&](int released_ago, int stopped_ago) {
    return replicas::PickAddress(
        subnet, used, {{subnet.At(6), now - absl::Seconds(released_ago)}},
        {{subnet.At(2), now}, {subnet.At(3), now - absl::Seconds(stopped_ago)}}, now);
  };
  EXPECT_EQ(pick(30, 60).value(), subnet.At(6));
  EXPECT_EQ(pick(29, 30).value(), subnet.At(3));
  EXPECT_TRUE(replicas::IsAddressShortage(pick(29, 29).status()));
}

TEST(InheritSearchDomains, TakesTheMachinesListUnlessTheServiceHasOne) {
  const std::vector<std::tuple<std::string, std::string, std::vector<std::string>>> cases = {
      {"nameserver 192.0.2.1\nsearch a.test\tb.test # c.test\n", "", {"a.test", "b.test"}},
      {"search a.test\ndomain b.test", "network_mode: 'host'", {"b.test"}},
      {"search .\n# search a.test", "", {}},
      {"search a.test", "dns_search: 'own.test'", {"own.test"}},
      {"search a.test", "network_mode: 'container:vpn'", {}}};
  for (const auto& [resolv_conf, text, domains] : cases) {
    auto spec = FromText<v1::ContainerSpec>(text);
    replicas::InheritSearchDomains(resolv_conf, spec);
    EXPECT_THAT(spec.dns_search(), ::testing::ElementsAreArray(domains)) << resolv_conf;
  }
}

TEST(ExposedPorts, AreThoseOfExposeAndTheForwardedOnes) {
  const auto replica = FromText<v1::Replica>(R"(
      ports { protocol: PROTOCOL_UDP container_port: 53 published_port: 5353 }
      ports { protocol: PROTOCOL_HTTP container_port: 8080 hostname: "a.test" })");
  EXPECT_THAT(replicas::ExposedPorts(FromText<v1::ServiceSpec>("expose: '80/tcp'"), replica),
              ::testing::ElementsAre("80/tcp", "53/udp"));
}

TEST(Fences, RefuseAnEarlierLeaderEvenAfterARestart) {
  const auto database = store::MemoryDatabase();
  const std::vector<std::tuple<std::string, int, int, bool>> cases = {
      {"a", 1, 9, true}, {"a", 1, 9, true}, {"a", 1, 8, false},
      {"b", 1, 1, true}, {"a", 2, 1, true}, {"a", 1, 99, false}};
  for (const auto& [project, epoch, revision, passes] : cases) {
    v1::Fence fence;
    fence.set_epoch(epoch);
    fence.set_lock_revision(revision);
    EXPECT_EQ(replicas::Fences(*database).CheckAndAdvance(project, fence).code(),
              passes ? Code::kOk : Code::kAborted)
        << epoch << " " << revision;
  }
}

}  // namespace
}  // namespace uc::testing
