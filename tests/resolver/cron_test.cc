#include "resolver/cron.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

absl::StatusOr<Cron> ParseCron(const std::string& text, const std::string& zone = "") {
  v1::Schedule schedule;
  schedule.set_cron(text);
  schedule.set_timezone(zone);
  return Cron::Parse(schedule);
}

// Returns the next `count` due times after `start`, which is in UTC, as they are.
std::string DueTimes(const std::string& text, const std::string& zone, const std::string& start,
                     int count) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime("%Y-%m-%d %H:%M", start, &time, nullptr));
  const Cron cron = ParseCron(text, zone).value();
  std::string times;
  for (; count > 0; --count) {
    time = cron.NextAfter(time);
    absl::StrAppend(&times, times.empty() ? "" : ", ",
                    absl::FormatTime("%m-%d %H:%M", time, absl::UTCTimeZone()));
  }
  return times;
}

TEST(Cron, ReadsEachFormOfField) {
  // 1 January 2027 is a Friday.
  for (const auto& [text, times] : std::vector<std::pair<std::string, std::string>>{
           {"0 3 * * *", "01-01 03:00, 01-02 03:00"},
           {" */20\t0 * * *\n", "01-01 00:20, 01-01 00:40"},
           {"5,50-59/9 4 * * *", "01-01 04:05, 01-01 04:50"},
           {"0 0 * * 7", "01-03 00:00, 01-10 00:00"},
           {"0 0 * * 0", "01-03 00:00, 01-10 00:00"},
           {"0 0 5 * 1", "01-04 00:00, 01-05 00:00"},
           {"0 0 */2 * 1", "01-11 00:00, 01-25 00:00"},
           {"0 0 29 2 *", "02-29 00:00, 02-29 00:00"}})
    EXPECT_EQ(DueTimes(text, "", "2027-01-01 00:00", 2), times) << text;
}

TEST(Cron, ATimeOfDayIsDueOnceWhenTheClocksChange) {
  const char* zone = "Europe/Berlin";
  EXPECT_EQ(DueTimes("30 2 * * *", zone, "2027-03-27 00:00", 3),
            "03-27 01:30, 03-28 01:00, 03-29 00:30");
  EXPECT_EQ(DueTimes("30 2 * * *", zone, "2027-10-30 00:00", 3),
            "10-30 00:30, 10-31 00:30, 11-01 01:30");
  EXPECT_EQ(DueTimes("30 * * * *", zone, "2027-10-31 00:00", 3),
            "10-31 00:30, 10-31 01:30, 10-31 02:30");
}

TEST(Cron, SaysWhatIsWrong) {
  for (const auto& [text, why] :
       std::vector<std::pair<std::string, std::string>>{{"", "not five fields"},
                                                        {"@daily", "write \"0 3 * * *\""},
                                                        {"0 0 3 * * *", "not five fields"},
                                                        {"60 * * * *", "the minute \"60\""},
                                                        {"0 5-2 * * *", "the hour \"5-2\""},
                                                        {"*/0 * * * *", "the minute"},
                                                        {"0 0 * * MON", "the weekday \"MON\""},
                                                        {"0 0 0 * *", "the day"},
                                                        {"0 0 30 2 *", "never due"}})
    EXPECT_THAT(std::string(ParseCron(text).status().message()), ::testing::HasSubstr(why));
  for (const char* zone : {"Mars/Olympus", "/etc/localtime", "localtime", "Europe/../UTC"})
    EXPECT_FALSE(ParseCron("0 0 * * *", zone).ok()) << zone;
}

TEST(Cron, AgreesWithALookAtEveryMinute) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 50; ++round) {
    const int step = 1 + static_cast<int>(random() % 40);
    const int first_hour = static_cast<int>(random() % 24);
    const int day = 1 + static_cast<int>(random() % 28);
    const Cron cron =
        ParseCron(absl::StrCat("*/", step, " ", first_hour, "-23 ", day, " * *")).value();
    const absl::Time start =
        absl::FromUnixSeconds(1'800'000'000 + static_cast<int64_t>(random() % 40'000'000));
    absl::CivilMinute due = absl::ToCivilMinute(start, absl::UTCTimeZone()) + 1;
    while (due.minute() % step != 0 || due.hour() < first_hour || due.day() != day) ++due;
    EXPECT_EQ(cron.NextAfter(start), absl::FromCivil(due, absl::UTCTimeZone())) << round;
  }
}

}  // namespace
}  // namespace uc
