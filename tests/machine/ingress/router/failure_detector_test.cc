#include "machine/ingress/router/failure_detector.h"

#include "absl/strings/str_cat.h"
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

TEST(FailureDetector, WithoutTheStoreAllAreSuspectedAfterADelayThatGrowsWithTheCluster) {
  for (const auto& [machines, delay_ms] : {std::pair(4, 100), std::pair(30, 750)}) {
    store::ClusterView view = FakeCluster(machines).View();
    view.connected = false;
    router::FailureDetector detector("id-m1");
    const auto at = [&](int ms) { return detector.NextRound(view, absl::FromUnixMillis(ms)); };
    EXPECT_EQ(at(0).delay, absl::Milliseconds(delay_ms));
    EXPECT_EQ(at(delay_ms - 1).delay, absl::Milliseconds(1));
    const router::FailureDetector::Round round = at(delay_ms);
    EXPECT_EQ(std::ssize(round.machines), std::min(machines - 1, 4));
    EXPECT_EQ(std::ssize(round.machines) + std::ssize(round.probes), machines - 1);

    view.connected = true;
    EXPECT_TRUE(at(5000).machines.empty());
    view.connected = false;
    EXPECT_EQ(at(6000).delay, absl::Milliseconds(delay_ms)) << "each loss is timed afresh";
  }
}

TEST(FailureDetector, ManySuspectsTakeTurnsAndTheDeadAreFoundByProbes) {
  store::ClusterView view = FakeCluster(50).View();
  view.live.rows.clear();
  router::FailureDetector detector("id-m1");
  std::map<std::string, int> asked;
  router::ObservedStatuses observed;
  // m50 is dead.
  const auto run_round = [&](int seconds, const std::set<std::string>& urgent = {}) {
    const router::FailureDetector::Round round =
        detector.NextRound(view, absl::FromUnixSeconds(seconds), urgent);
    if (round.delay > absl::ZeroDuration()) return;
    std::vector<v1::MachineReply> replies;
    for (const peers::Recipient& machine : round.machines) {
      ++asked[machine.name];
      replies.emplace_back().set_machine_id(machine.machine_id);
      if (machine.name != "m50") replies.back().mutable_payload();
    }
    std::vector<process::ProbeResult> results;
    results.reserve(round.probes.size());
    for (const process::ProbeTarget& target : round.probes)
      results.push_back({.reachable = target.address.ToString() != "10.210.49.1"});
    observed = detector.RecordReplies(replies, results);
  };
  for (int burst = 0; burst < 100; ++burst) run_round(0);
  EXPECT_THAT(asked, ::testing::IsEmpty());
  EXPECT_THAT(observed.dead, ::testing::ElementsAre("id-m50"));
  run_round(1, {"id-m9"});
  EXPECT_EQ(asked.at("m9"), 1);
  for (int seconds = 2; seconds <= 21; ++seconds) run_round(seconds);
  EXPECT_EQ(asked.size(), 5);
  for (int seconds = 22; seconds < 46; ++seconds) run_round(seconds);
  EXPECT_EQ(asked.size(), 49);
  EXPECT_THAT(observed.dead, ::testing::ElementsAre("id-m50"));
}

TEST(FailureDetector, InALargeClusterOnlySuspectsThatThisMachineCallsAreQueried) {
  store::ClusterView view = FakeCluster(50).View();
  view.live.rows.clear();
  for (const auto& [project, machine] :
       {std::pair("shop", "id-m1"), std::pair("shop", "id-m7"), std::pair("blog", "id-m8")}) {
    const std::string name = absl::StrCat(project, ".web.1.", machine);
    v1::Replica& replica = view.replicas.rows[name].value;
    replica.set_name(name);
    replica.set_project(project);
    replica.set_service("web");
    replica.set_machine_id(machine);
  }
  router::FailureDetector detector("id-m1");
  const router::FailureDetector::Round round =
      detector.NextRound(view, absl::UnixEpoch(), {"id-m9"}, /*calls_any=*/false);
  EXPECT_THAT(NamesIn(round), ::testing::ElementsAre("m7", "m9"));
  EXPECT_THAT(round.probes, ::testing::IsEmpty());

  view.live = FakeCluster(50).View().live;
  // With a lease, m1 would be the coordinator, which follows every service.
  for (const char* id : {"id-m1", "id-m7", "id-m8"}) view.live.rows.erase(id);
  const router::FailureDetector::Round few =
      detector.NextRound(view, absl::FromUnixSeconds(10), {}, /*calls_any=*/false);
  EXPECT_THAT(NamesIn(few), ::testing::ElementsAre("m7"));
  ASSERT_EQ(few.probes.size(), 1);
  EXPECT_EQ(few.probes[0].address.ToString(), "10.210.7.1");
}

// The machine m2 has no lease, and its daemon does not answer.
class SilentDaemonTest : public ::testing::Test {
 protected:
  SilentDaemonTest() {
    view_.live.rows.erase("id-m2");
    view_.machines.rows["id-m2"].value.set_subnet("10.210.2.0/24");
    reply_.set_machine_id("id-m2");
  }

  // Adds a ready replica at 10.210.2.`host`, and has it answer.
  void AddReplica(int host, uint16_t port = 0) {
    const std::string name = std::to_string(host);
    v1::ReplicaStatus& status = view_.statuses.rows["id-m2/" + name].value;
    status.set_name(name);
    status.set_state(v1::ReplicaStatus::STATE_RUNNING);
    status.set_address("10.210.2." + name);
    view_.replicas.rows[name].value.add_ports()->set_container_port(port);
    network_[host] = {.reachable = true};
  }

  // Runs rounds, and returns "dead" or the replicas that have lost their routes.
  std::string After(int rounds) {
    router::ObservedStatuses observed;
    for (; rounds > 0; --rounds) {
      now_ += absl::Seconds(1);
      std::vector<process::ProbeResult> results;
      for (const process::ProbeTarget& target : detector_.NextRound(view_, now_).probes)
        results.push_back(network_[target.address.bits & 255]);
      probes_ += results.size();
      observed = detector_.RecordReplies({reply_}, results);
    }
    std::string lost = observed.dead.contains("id-m2") ? "dead" : "";
    for (const auto& [name, status] : observed.statuses["id-m2"])
      lost += status.state() == v1::ReplicaStatus::STATE_RUNNING ? "" : name;
    return lost;
  }

  store::ClusterView view_ = FakeCluster(3).View();
  router::FailureDetector detector_{"id-m1"};
  v1::MachineReply reply_;
  // What each address of m2 answers, by its last byte.
  std::map<uint32_t, process::ProbeResult> network_ = {{1, {.reachable = true}}};
  size_t probes_ = 0;
  absl::Time now_;
};

TEST_F(SilentDaemonTest, AReplicaKeepsItsRoutesForAsLongAsItAnswers) {
  AddReplica(2);
  AddReplica(3, 8080);
  AddReplica(4, 8080);
  EXPECT_EQ(After(100), "");
  network_[2] = {};
  network_[3].refused = {8080};
  EXPECT_EQ(After(1), "");
  EXPECT_EQ(After(1), "23");
  network_[3] = {.reachable = true, .open = {8080}};
  EXPECT_EQ(After(1), "2");
}

TEST_F(SilentDaemonTest, WithNoPublishedPortAndNoAnswerYetAReplicaSharesItsMachinesFate) {
  AddReplica(2);
  AddReplica(3, 8080);
  network_[2] = network_[3] = {};
  EXPECT_EQ(After(10), "3");
  network_.clear();
  EXPECT_EQ(After(2), "dead");
}

TEST_F(SilentDaemonTest, APortThatHasNeverListenedMayRefuse) {
  AddReplica(2, 8443);
  view_.statuses.rows["id-m2/2"].value.add_idle_ports(8443);
  network_[2].refused = {8443};
  EXPECT_EQ(After(10), "");
}

TEST_F(SilentDaemonTest, AMachineIsDeadOnceNothingHasAnsweredTwice) {
  AddReplica(2);
  network_.clear();
  EXPECT_EQ(After(2), "");
  EXPECT_EQ(detector_.Pause(), absl::ZeroDuration());
  EXPECT_EQ(After(1), "dead");
  EXPECT_EQ(detector_.Pause(), absl::Seconds(1));
}

TEST_F(SilentDaemonTest, ADaemonThatAnswersAgainIsBelievedAndNothingIsProbed) {
  AddReplica(2);
  network_.clear();
  ASSERT_EQ(After(3), "dead");
  reply_.mutable_payload()->mutable_inspect_replicas()->add_replicas()->set_name("stopped");
  EXPECT_EQ(After(1), "stopped");
  probes_ = 0;
  After(5);
  EXPECT_EQ(probes_, 0);
}

TEST_F(SilentDaemonTest, ALargeClusterProbesLessOften) {
  for (int n = 4; n <= 250; ++n) view_.machines.rows["id-m" + std::to_string(n)];
  AddReplica(2);
  EXPECT_EQ(After(101), "");
  EXPECT_EQ(probes_, 20);
}

}  // namespace
}  // namespace uc::testing
