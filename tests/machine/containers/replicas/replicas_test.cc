#include "machine/containers/replicas/address_pool.h"
#include "machine/containers/replicas/fences.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

TEST(PickAddress, PrefersUnusedThenEarliestReleased) {
  const Ipv4Prefix subnet = *Ipv4Prefix::Parse("10.0.0.0/29");
  const absl::Time now = absl::FromUnixSeconds(1000);
  const std::set<Ipv4Address> used = {subnet.At(2), subnet.At(3), subnet.At(4)};
  EXPECT_EQ(replicas::PickAddress(subnet, {}, {}, now).value(), subnet.At(2));
  EXPECT_EQ(
      replicas::PickAddress(subnet, used, {{subnet.At(5), now - absl::Hours(1)}}, now).value(),
      subnet.At(6));
  const std::map<Ipv4Address, absl::Time> released = {{subnet.At(5), now},
                                                      {subnet.At(6), now - absl::Seconds(1)}};
  EXPECT_THAT(replicas::PickAddress(subnet, used, released, now).status(),
              StatusIs(Code::kUnavailable, "moments ago"));
  EXPECT_EQ(
      replicas::PickAddress(subnet, used, released, now + replicas::kAddressReuseDelay).value(),
      subnet.At(6));
  EXPECT_THAT(replicas::PickAddress({subnet.first, 30}, used, {}, now).status(),
              StatusIs(Code::kResourceExhausted, "in use"));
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
