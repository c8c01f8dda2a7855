#include "machine/containers/streams/logs.h"

#include <atomic>
#include <thread>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/containers/streams/log_engine.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::LogTime;
using testing::StatusIs;

class LogOrderTest : public ::testing::Test {
 protected:
  void Push(int source, int time, int now, bool error = false, size_t bytes = 0) {
    v1::LogLine line;
    *line.mutable_time() = ToProto(LogTime(time));
    line.set_error(error);
    line.set_text(std::string(bytes, 'x'));
    order_.Push(source, line, LogTime(now));
  }

  // Returns the times of the lines that are due.
  std::vector<int64_t> Take(int now) {
    batch_.Clear();
    again_ = order_.Take(batch_, LogTime(now));
    std::vector<int64_t> times;
    for (const v1::LogLine& line : batch_.lines())
      times.push_back(absl::ToInt64Milliseconds(FromProto(line.time()) - LogTime(0)));
    return times;
  }

  streams::LogOrder order_{
      {.reorder_window = absl::Milliseconds(100), .silence_timeout = absl::Seconds(3)}};
  v1::LogBatch batch_;
  absl::Time again_;
};

TEST_F(LogOrderTest, OldLinesWaitForEverySourceThatIsBehind) {
  const int a = order_.AddSource(true, LogTime(0));
  const int b = order_.AddSource(true, LogTime(0));
  Push(a, -50, 0);
  Push(a, -10, 0);
  order_.MarkCaughtUp(a);
  EXPECT_THAT(Take(1000), IsEmpty());
  Push(b, -20, 1000);
  Push(b, -21, 1000, /*error=*/true);
  order_.MarkCaughtUp(b);
  EXPECT_THAT(Take(1100), ElementsAre(-50, -21, -20, -10));
  EXPECT_TRUE(batch_.caught_up());
}

TEST_F(LogOrderTest, ASilentSourceHoldsUpTheOthersOnlyOnce) {
  const int a = order_.AddSource(false, LogTime(0));
  order_.AddSource(true, LogTime(0));
  Push(a, 1, 0);
  EXPECT_THAT(Take(2999), IsEmpty());
  EXPECT_EQ(again_, LogTime(3000));
  EXPECT_THAT(Take(3000), ElementsAre(1));
  Push(a, 2, 4000);
  EXPECT_THAT(Take(4100), ElementsAre(2));
}

TEST_F(LogOrderTest, ANewLineWaitsAMomentForAnEarlierOne) {
  const int a = order_.AddSource(false, LogTime(0));
  const int b = order_.AddSource(false, LogTime(0));
  Push(a, 20, 20);
  EXPECT_THAT(Take(50), IsEmpty());
  Push(b, 10, 60);
  EXPECT_THAT(Take(160), ElementsAre(10, 20));
}

TEST_F(LogOrderTest, AClockThatIsAnHourBehindCannotStarveTheOthers) {
  const int slow = order_.AddSource(false, LogTime(0));
  Push(order_.AddSource(false, LogTime(0)), 0, 0);
  std::vector<int64_t> times;
  for (int now = 0; now <= 4000; now += 50) {
    Push(slow, now - 3'600'000, now);
    for (const int64_t time : Take(now)) times.push_back(time);
  }
  EXPECT_THAT(times, ::testing::Contains(0));
}

TEST_F(LogOrderTest, ASourceThatHadNoRoomIsWaitedFor) {
  const int busy = order_.AddSource(false, LogTime(0));
  Push(order_.AddSource(false, LogTime(0)), 900, 0);
  Push(busy, 1, 0, false, 300 << 10);
  EXPECT_FALSE(order_.HasRoom(busy));
  EXPECT_THAT(Take(1000), ElementsAre(1));
  EXPECT_THAT(Take(1001), IsEmpty());
  Push(busy, 2, 1002);
  EXPECT_THAT(Take(1102), ElementsAre(2, 900));
}

// Reads the logs of two machines through both levels of merging.
class Gather : public ::testing::Test {
 protected:
  Gather() { request_.add_selectors()->set_service("web"); }

  ~Gather() override {
    stop_.Cancel();
    if (follower_.joinable()) follower_.join();
  }

  void Add(const std::string& name, const std::string& machine, uint64_t revision = 1) {
    v1::Replica replica;
    replica.set_name(name);
    replica.set_service("web");
    replica.set_revision(revision);
    replica.set_machine_id("id-" + machine);
    cluster_.Put(store::keys::kReplicas + name, replica);
    engine_.SetRunning(name, true);
  }

  absl::Status Read() {
    const auto read_machine = [&](const std::string& id, const v1::ReadLogsRequest& request,
                                  const streams::LogSink& sink, const Cancellation& cancellation) {
      const auto cut = [&] {
        return id == "id-m2" && m2_down_ ? absl::UnavailableError("it is down") : absl::OkStatus();
      };
      UC_RETURN_IF_ERROR(cut());
      return streams::ReadLocalLogs(
          {.engine = engine_,
           .mirror = *cluster_.mirror,
           .machine_id = id,
           .reader_limit = reader_limit_},
          request, [&](const v1::LogBatch& batch) { return cut().ok() ? sink(batch) : cut(); },
          cancellation);
    };
    const auto keep = [&](const v1::LogBatch& batch) {
      const absl::MutexLock lock(&mutex_);
      Advance(cursor_, batch);
      for (const std::string& warning : batch.warnings()) seen_.push_back(warning);
      for (const v1::LogLine& line : batch.lines()) seen_.push_back(line.text());
      return absl::OkStatus();
    };
    return streams::GatherLogs(*cluster_.mirror, read_machine, request_, keep, stop_);
  }

  void Follow() {
    request_.set_follow(true);
    follower_ = std::thread([this] { Read().IgnoreError(); });
  }

  // Waits for that many lines and warnings, and takes all that there are.
  std::vector<std::string> Next(size_t count) {
    const absl::MutexLock lock(&mutex_);
    const auto enough = [&] { return seen_.size() >= count; };
    mutex_.AwaitWithTimeout(absl::Condition(&enough), absl::Minutes(1));
    return std::exchange(seen_, {});
  }

  testing::FakeCluster cluster_{2};
  testing::LogEngine engine_;
  streams::ConcurrencyLimit reader_limit_{4};
  std::atomic<bool> m2_down_ = false;
  v1::ReadLogsRequest request_;
  Cancellation stop_;
  absl::Mutex mutex_;
  v1::LogCursor cursor_;
  std::vector<std::string> seen_;
  std::thread follower_;
};

TEST_F(Gather, MergesMoreThanItHoldsInTheOrderOfTime) {
  Add("a", "m1");
  Add("b", "m1");
  Add("c", "m2");
  std::vector<std::string> expected;
  for (int i = 0; i < 3000; ++i) {
    expected.push_back(absl::StrCat(i, std::string(200, '.')));
    engine_.Write(std::string(1, "abcca"[i * i % 5]), i, expected.back() + "\n");
  }
  ASSERT_OK(Read());
  EXPECT_TRUE(Next(0) == expected);
}

TEST_F(Gather, ChoosesByRevisionAndMachine) {
  Add("a", "m1", 1);
  Add("b", "m1", 2);
  Add("c", "m2", 2);
  for (const std::string name : {"a", "b", "c"}) engine_.Write(name, 1, name + "\n");
  request_.set_revision(2);
  request_.add_machines("m1");
  ASSERT_OK(Read());
  EXPECT_THAT(Next(0), ElementsAre("b"));
  request_.add_machines("m9");
  EXPECT_THAT(Read(), StatusIs(absl::StatusCode::kNotFound, "m9"));
}

TEST_F(Gather, WhatCannotBeReadCostsAWarningUnlessItIsAll) {
  Add("a", "m1");
  Add("b", "m2");
  engine_.Write("a", 1, "one\n");
  m2_down_ = true;
  ASSERT_OK(Read());
  EXPECT_THAT(Next(0), ElementsAre("the logs on m2 cannot be read: it is down", "one"));
  engine_.unreadable = "a";
  EXPECT_THAT(Read(), StatusIs(absl::StatusCode::kFailedPrecondition, "none of the logs"));
  EXPECT_THAT(Next(0), ::testing::Contains(HasSubstr("log of a on m1 cannot be read: the driver")));
}

TEST_F(Gather, LogsPastTheLimitAreNamed) {
  for (const char* name : {"a", "b", "c", "d", "e"}) Add(name, "m1");
  Follow();
  EXPECT_THAT(Next(1), ElementsAre(HasSubstr("at its limit of 4 logs")));
}

TEST_F(Gather, FollowsThroughARestartARolloutAndAnOutage) {
  Add("old", "m1");
  engine_.Write("old", 1, "too old\n");
  engine_.Write("old", 2, "tail\n");
  request_.set_tail(1);
  Follow();
  EXPECT_THAT(Next(1), ElementsAre("tail"));

  engine_.Write("old", 3, "dying");
  engine_.SetRunning("old", false);
  EXPECT_THAT(Next(1), ElementsAre("dying"));
  engine_.Write("old", 4, "reborn\n");
  engine_.SetRunning("old", true);
  EXPECT_THAT(Next(1), ElementsAre("reborn"));

  // The tail does not apply to a container that is newer than the reading.
  engine_.Write("new", 5, "first\n");
  engine_.Write("new", 6, "second\n");
  Add("new", "m2", 2);
  EXPECT_THAT(Next(2), ElementsAre("first", "second"));

  m2_down_ = true;
  engine_.Write("new", 7, "meanwhile\n");
  EXPECT_THAT(Next(1), ElementsAre(HasSubstr("m2 cannot be read")));
  engine_.Write("old", 8, "not held up\n");
  EXPECT_THAT(Next(1), ElementsAre("not held up"));
  m2_down_ = false;
  EXPECT_THAT(Next(2), ElementsAre("the logs on m2 are read again", "meanwhile"));
}

TEST_F(Gather, AnotherReadingGoesOnFromTheCursor) {
  Add("a", "m1");
  Add("quiet", "m2");
  engine_.Write("quiet", 1, "before\n");
  request_.set_tail(0);
  ASSERT_OK(Read());
  engine_.Write("quiet", 2, "after\n");
  engine_.Write("a", 3, "more\n");
  *request_.mutable_cursor() = cursor_;
  ASSERT_OK(Read());
  EXPECT_THAT(Next(0), ElementsAre("after", "more"));
}

TEST_F(Gather, AFollowerEndsAtUntil) {
  Add("a", "m2");
  engine_.Write("a", 1, "one\n");
  request_.set_follow(true);
  *request_.mutable_until() = ToProto(absl::Now() + absl::Milliseconds(100));
  ASSERT_OK(Read());
  EXPECT_THAT(Next(0), ElementsAre("one"));
}

}  // namespace
}  // namespace uc
