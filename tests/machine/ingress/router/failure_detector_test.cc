#include "machine/ingress/router/failure_detector.h"

#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

std::vector<std::string> NamesIn(const router::FailureDetector::Round& round) {
  std::vector<std::string> names;
  names.reserve(round.machines.size());
  for (const peers::Recipient& machine : round.machines) names.push_back(machine.name);
  return names;
}

TEST(FailureDetector, WithTheStoreOnlyMachinesWithNoLeaseAreAskedAndAtOnce) {
  store::ClusterView view = FakeCluster(3).View();
  router::FailureDetector detector("id-m1");
  EXPECT_THAT(NamesIn(detector.NextRound(view, absl::UnixEpoch())), ::testing::IsEmpty());
  view.live.rows.erase("id-m1");
  view.live.rows.erase("id-m3");
  const router::FailureDetector::Round round = detector.NextRound(view, absl::UnixEpoch());
  EXPECT_EQ(round.delay, absl::ZeroDuration());
  EXPECT_THAT(NamesIn(round), ::testing::ElementsAre("m3"));
}

TEST(FailureDetector, WithoutTheStoreAllAreAskedAfterADelayThatGrowsWithTheCluster) {
  for (const auto& [machines, delay_ms] : {std::pair(4, 100), std::pair(40, 1000)}) {
    store::ClusterView view = FakeCluster(machines).View();
    view.connected = false;
    router::FailureDetector detector("id-m1");
    const auto at = [&](int ms) { return detector.NextRound(view, absl::FromUnixMillis(ms)); };
    EXPECT_EQ(at(0).delay, absl::Milliseconds(delay_ms));
    EXPECT_EQ(at(delay_ms - 1).delay, absl::Milliseconds(1));
    EXPECT_EQ(std::ssize(at(delay_ms).machines), machines - 1);

    view.connected = true;
    EXPECT_TRUE(at(5000).machines.empty());
    view.connected = false;
    EXPECT_EQ(at(6000).delay, absl::Milliseconds(delay_ms)) << "each loss is timed afresh";
  }
}

TEST(FailureDetector, AMachineIsDeadAfterTwoMissesInARow) {
  v1::MachineReply miss;
  miss.set_machine_id("id-m2");
  v1::MachineReply answer = miss;
  answer.mutable_payload()->mutable_inspect_replicas()->add_replicas()->set_name("web");

  router::FailureDetector detector("id-m1");
  EXPECT_TRUE(detector.RecordReplies({miss}).dead.empty());
  EXPECT_TRUE(detector.RecordReplies({answer}).statuses.at("id-m2").contains("web"));
  EXPECT_TRUE(detector.RecordReplies({miss}).dead.empty());
  EXPECT_THAT(detector.RecordReplies({miss}).dead, ::testing::ElementsAre("id-m2"));
}

}  // namespace
}  // namespace uc::testing
