#include "machine/containers/replicas/liveness.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

// A container that publishes the port 8080, and is well until a test changes the facts.
class LivenessTest : public ::testing::Test {
 protected:
  // Records the facts twice, and returns the verdict.
  std::string Verdict() {
    tracker_.Record(target_, facts_);
    return tracker_.Record(target_, facts_).value_or("undecided");
  }

  replicas::LivenessTarget target_ = {
      .pid = 7, .endpoint = process::ProbeTarget{{}, {8080}}, .ports_at_start = {8080}};
  replicas::LivenessFacts facts_ = {
      .process = process::ProcessStat{.state = "S", .start_time = "1"},
      .has_route = true,
      .probe = process::ProbeResult{.reachable = true, .open = {8080}}};
  replicas::LivenessTracker tracker_;
};

TEST_F(LivenessTest, AProblemCountsTheSecondTimeAndEndsAtOnce) {
  facts_.frozen = true;
  EXPECT_EQ(tracker_.Record(target_, facts_), std::nullopt);
  EXPECT_EQ(tracker_.Record(target_, facts_), "it is paused");
  facts_.frozen = false;
  EXPECT_EQ(tracker_.Record(target_, facts_), "");
}

TEST_F(LivenessTest, AProcessHasEndedEvenIfAnotherHasItsPid) {
  ASSERT_EQ(Verdict(), "");
  facts_.process = {.state = "T", .start_time = "1"};
  EXPECT_EQ(Verdict(), "its process has been stopped by a signal");
  facts_.process.reset();
  EXPECT_EQ(Verdict(), "its process has ended");
  facts_.process = {.state = "S", .start_time = "2"};
  EXPECT_EQ(Verdict(), "its process has ended");
}

TEST_F(LivenessTest, ABusyPortIsNoProblemButAClosedOrUnreachableOneIs) {
  facts_.probe = {.reachable = true};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true, .refused = {8080}};
  EXPECT_EQ(Verdict(), "nothing accepts connections on its port 8080");
  facts_.probe = process::ProbeResult();
  EXPECT_EQ(Verdict(), "its address cannot be reached");
}

TEST_F(LivenessTest, WithAHealthCheckOnlyAPortThatHasListenedMustListen) {
  target_.has_health_check = true;
  facts_.probe = {.reachable = true, .refused = {8080}};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true, .open = {8080}};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true, .refused = {8080}};
  EXPECT_EQ(Verdict(), "nothing accepts connections on its port 8080");
}

TEST_F(LivenessTest, OnePortThatStillListensIsEnough) {
  target_.endpoint = process::ProbeTarget{{}, {21, 30000, 30001}};
  facts_.probe = {.reachable = true, .open = {21, 30000}, .refused = {30001}};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true, .open = {21}, .refused = {30000, 30001}};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true, .refused = {21, 30000, 30001}};
  EXPECT_EQ(Verdict(), "nothing accepts connections on its port 21");
}

TEST_F(LivenessTest, APortThatIsNoLongerPublishedOrHasNeverListenedDoesNotCount) {
  ASSERT_EQ(Verdict(), "");
  target_.endpoint = process::ProbeTarget{{}, {9090}};
  facts_.probe = {.reachable = true, .refused = {9090}};
  EXPECT_EQ(Verdict(), "");
}

TEST_F(LivenessTest, AHealthCheckThatGoesOnPassingOverrulesAClosedPort) {
  for (const bool has_health_check : {true, false}) {
    target_.has_health_check = has_health_check;
    facts_.probe = {.reachable = true, .open = {8080}};
    ASSERT_EQ(Verdict(), "");
    facts_.probe = {.reachable = true, .refused = {8080}};
    for (int looks = 0; looks < replicas::LivenessTracker::kLooksForHealthCheck; looks += 2)
      ASSERT_NE(Verdict(), "");
    EXPECT_EQ(Verdict().empty(), has_health_check);
  }
}

TEST_F(LivenessTest, WithNoPublishedPortSilenceCountsOnlyAfterAnAnswer) {
  target_ = {.endpoint = process::ProbeTarget()};
  facts_ = {.probe = process::ProbeResult()};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = {.reachable = true};
  EXPECT_EQ(Verdict(), "");
  facts_.probe = process::ProbeResult();
  EXPECT_EQ(Verdict(), "its address cannot be reached");
}

TEST_F(LivenessTest, AProcessWithNoRouteNeedsNoEarlierAnswer) {
  target_ = {.pid = 7, .endpoint = process::ProbeTarget()};
  facts_.has_route = false;
  facts_.probe = process::ProbeResult();
  EXPECT_EQ(Verdict(), "its address cannot be reached");
}

TEST_F(LivenessTest, WithNoPublishedPortAContainerIsProbedOnlyOnceItHasNoRoute) {
  target_.endpoint = process::ProbeTarget();
  EXPECT_FALSE(replicas::NeedsProbe(target_, facts_));
  facts_.has_route = false;
  EXPECT_TRUE(replicas::NeedsProbe(target_, facts_));
  target_.endpoint.reset();
  EXPECT_FALSE(replicas::NeedsProbe(target_, facts_));
}

TEST(Liveness, OnlyASocketThatListensBeyondTheLoopbackMakesAServer) {
  const auto listens = [](const std::string& address, const std::string& state = "0A") {
    return replicas::ListensForOthers("   0: " + address + ":1F90 00000000:0000 " + state + " 0:0");
  };
  EXPECT_TRUE(listens("00000000"));
  EXPECT_TRUE(listens(std::string(32, '0')));
  EXPECT_FALSE(listens("0200D20A", "01"));
  EXPECT_FALSE(listens("0B00007F"));
  EXPECT_FALSE(listens("00000000000000000000000001000000"));
  EXPECT_FALSE(replicas::ListensForOthers(""));
}

}  // namespace
}  // namespace uc::testing
