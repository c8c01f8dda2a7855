#include "machine/containers/streams/access_log.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"

namespace uc::streams {
namespace {

// Collects the paths of the requests of a reading that does not follow.
class PathFeed : public LogFeed {
 public:
  PathFeed() { ended_.Cancel(); }

  absl::Status Push(v1::LogLine line) override {
    paths.push_back(line.access().url());
    return absl::OkStatus();
  }
  void SetPosition(const std::string&, const v1::LogPosition&) override {}
  void Warn(const std::string&) override {}
  void MarkCaughtUp() override {}
  bool IsWanted() const override { return true; }
  const Cancellation& following() const override { return ended_; }
  const Cancellation& reading() const override { return Cancellation::Never(); }

  std::vector<std::string> paths;

 private:
  Cancellation ended_;
};

// The log has a request for each second, and every thousandth has failed.
class AccessLogTest : public ::testing::Test {
 protected:
  static constexpr int kRequests = 10'000;

  AccessLogTest() {
    std::string text;
    for (int second = 0; second < kRequests; ++second) {
      absl::StrAppend(&text,
                      absl::FormatTime("%Y-%m-%dT%H:%M:%E6S%Ez", absl::FromUnixSeconds(second),
                                       absl::UTCTimeZone()),
                      " 192.0.2.1 GET /", second, second % 1000 == 1 ? " 502" : " 200",
                      " shop.web:80 10.210.0.2 ---- 3 ms\n");
    }
    EXPECT_OK(WriteFileAtomically(path_, text));
    request_.add_selectors()->set_project("shop");
    request_.mutable_access();
  }

  std::vector<std::string> Read() const {
    PathFeed feed;
    EXPECT_OK(ReadAccessLog(path_, request_, {}, feed));
    return feed.paths;
  }

  uc::testing::ScratchFolder scratch_;
  const std::string path_ = scratch_.path() + "/access.log";
  v1::ReadLogsRequest request_;
};

TEST_F(AccessLogTest, TheTailCountsOnlyTheRequestsThatMatch) {
  request_.set_tail(2);
  EXPECT_THAT(Read(), ::testing::ElementsAre("/9998", "/9999"));
  *request_.mutable_until() = ToProto(absl::FromUnixSeconds(5000));
  EXPECT_THAT(Read(), ::testing::ElementsAre("/4999", "/5000"));
  request_.mutable_access()->add_statuses(5);
  EXPECT_THAT(Read(), ::testing::ElementsAre("/3001", "/4001"));
  *request_.mutable_since() = ToProto(absl::FromUnixSeconds(3002));
  EXPECT_THAT(Read(), ::testing::ElementsAre("/4001"));
  request_.mutable_selectors(0)->set_service("api");
  EXPECT_THAT(Read(), ::testing::IsEmpty());
}

TEST_F(AccessLogTest, TrimmingKeepsTheNewestWithinTheAgeAndTheSize) {
  const absl::Time now = absl::FromUnixSeconds(kRequests);
  ASSERT_OK(TrimAccessLog(path_, {.age = absl::Seconds(6000)}, now));
  EXPECT_EQ(Read().front(), "/4000");
  ASSERT_OK(TrimAccessLog(path_, {.bytes = 10'000}, now));
  EXPECT_THAT(Read(), ::testing::SizeIs(::testing::AllOf(::testing::Gt(90), ::testing::Lt(120))));
  EXPECT_EQ(Read().back(), "/9999");
}

TEST(AccessLine, AVisitorCannotForgeItsStatusOrService) {
  const auto line = ParseAccessLine(
      "2027-01-04T17:00:00.123456+01:00 192.0.2.1 GET a 200 bank.api:80 x/ 404 shop.my.web:80 - "
      "LR-- 0 ms");
  ASSERT_TRUE(line.has_value());
  const v1::LogLine parsed = line.value_or(v1::LogLine());
  EXPECT_EQ(parsed.service(), "my.web");
  EXPECT_EQ(parsed.access().status(), 404);
  EXPECT_FALSE(ParseAccessLine("2027-01-04T17:00:00Z 192.0.2.1 port 443: SSL handshake failure")
                   .has_value());
}

}  // namespace
}  // namespace uc::streams
