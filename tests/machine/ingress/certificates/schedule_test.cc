#include "machine/ingress/certificates/schedule.h"

#include <algorithm>
#include <vector>

#include "proto/convert.h"
#include "tests/base/fakes/testing.h"

namespace uc::certificates {
namespace {

constexpr char kLetsEncrypt[] = "https://acme-v02.api.letsencrypt.org/directory";

// Runs the schedule alone, with a clock of its own. It asks no authority.
class ScheduleTest : public ::testing::Test {
 protected:
  absl::Time Next(const v1::CertificateRecord& record) const {
    return std::max(now_, NextAttempt({record, account_, directory_, generation_}, now_, false));
  }

  // Makes the record's next attempt as soon as it is allowed, and returns when that was.
  absl::Time Fail(v1::CertificateRecord& record, OrderOutcome outcome) {
    now_ = Next(record);
    outcome.certificate = absl::FailedPreconditionError("refused");
    RecordStart(directory_, generation_, now_, record, account_);
    RecordOutcome(outcome, directory_, now_, record, account_);
    return now_;
  }

  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  std::string directory_ = kLetsEncrypt;
  uint64_t generation_ = 1;
  v1::CertificateRecord account_;
};

TEST_F(ScheduleTest, NoHourHasOverFiveFailedValidationsAndThePauseIsNotReachedInFourYears) {
  for (const int validations : {1, 2}) {
    for (const bool user_insists : {false, true}) {
      v1::CertificateRecord record;
      std::vector<absl::Time> failures;
      for (const absl::Time end = now_ + absl::Hours(24 * 365 * 4); now_ < end;) {
        generation_ += user_insists ? 1 : 0;
        failures.insert(failures.end(), validations,
                        Fail(record, {.failed_validations = validations}));
      }
      for (size_t i = 5; i < failures.size(); ++i) {
        ASSERT_GE(failures[i] - failures[i - 5], absl::Hours(1)) << i;
      }
      // One failure is forgiven each day.
      for (size_t i = 0; i < failures.size(); ++i) {
        ASSERT_LT(static_cast<int64_t>(i) - (failures[i] - failures[0]) / absl::Hours(24), 500);
      }
    }
  }
}

TEST_F(ScheduleTest, AMistakeInTheSettingsCanBeTriedAgainAnyNumberOfTimes) {
  v1::CertificateRecord record;
  const absl::Time start = now_;
  for (; generation_ < 20; ++generation_) EXPECT_EQ(Fail(record, {}), start);
}

TEST_F(ScheduleTest, OnlyLetsEncryptGetsAtMost300OrdersInThreeHours) {
  std::vector<absl::Time> orders;
  for (int i = 0; i < 1000; ++i) {
    v1::CertificateRecord record;
    orders.push_back(Fail(record, {}));
  }
  EXPECT_EQ(orders[99], orders[0]);
  for (size_t i = 300; i < orders.size(); ++i)
    ASSERT_GT(orders[i] - orders[i - 300], absl::Hours(3));
  directory_ = "https://ca.test/dir";
  for (int i = 0; i < 1000; ++i) {
    v1::CertificateRecord record;
    ASSERT_EQ(Fail(record, {}), orders.back());
  }
}

TEST_F(ScheduleTest, RetryAfterOutlastsNewSettingsButNotANewDirectory) {
  v1::CertificateRecord limited;
  v1::CertificateRecord other;
  const absl::Time later = now_ + absl::Hours(30);
  Fail(limited, {.retry_after = later});
  ++generation_;
  EXPECT_EQ(Next(limited), later);
  EXPECT_EQ(Next(other), now_);
  Fail(other, {.retry_after = now_ + absl::Hours(2), .authority_is_down = true});
  EXPECT_EQ(Next({}), now_ + absl::Hours(2));

  ++generation_;
  directory_ = "https://ca.test/dir";
  EXPECT_EQ(Next(limited), now_);
  Fail(other, {.retry_after = absl::InfiniteFuture()});
  EXPECT_EQ(Next(limited), now_);
  EXPECT_EQ(Next(other), now_ + absl::Hours(24 * 7));
}

TEST_F(ScheduleTest, RetryAfterIsSecondsOrADate) {
  EXPECT_EQ(ParseRetryAfter("120", now_), now_ + absl::Minutes(2));
  EXPECT_EQ(ParseRetryAfter("Sun, 06 Nov 1994 08:49:37 GMT", now_),
            absl::FromUnixSeconds(784111777));
  for (const char* text : {"", "-1", "soon", "1.5"}) {
    EXPECT_EQ(ParseRetryAfter(text, now_), absl::InfinitePast()) << text;
  }
}

}  // namespace
}  // namespace uc::certificates
