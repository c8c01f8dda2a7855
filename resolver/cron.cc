#include "resolver/cron.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "re2/re2.h"
#include "resolver/checks.h"
#include "resolver/quote.h"

namespace uc {
namespace {

constexpr size_t kMaxCronBytes = 512;
// Eight years can pass between one 29 February and the next.
constexpr int kLongestGapHours = 9 * 366 * 24;

// Parses a list of items of the forms *, N and N-M, each with an optional /STEP.
absl::StatusOr<std::bitset<60>> ParseCronField(absl::string_view text, const char* name, int least,
                                               int most) {
  static const RE2 form(R"((?:(\*)|(\d{1,2})(?:-(\d{1,2}))?)(?:/(\d{1,2}))?)");
  std::bitset<60> values;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    std::string any;
    std::string from;
    std::string to;
    std::string every;
    const bool matches = RE2::FullMatch(std::string(item), form, &any, &from, &to, &every);
    const int first = from.empty() ? least : std::stoi(from);
    const int last = !to.empty() ? std::stoi(to) : any.empty() && every.empty() ? first : most;
    const int step = every.empty() ? 1 : std::stoi(every);
    if (!matches || first < least || last > most || first > last || step == 0) {
      return checks::Invalid("the ", name, " ", QuoteInput(item), " is not *, a number from ",
                             least, " to ", most, ", a range such as ", least, "-", most,
                             ", or a step such as */2");
    }
    for (int value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(const v1::Schedule& schedule) {
  const std::vector<absl::string_view> fields =
      absl::StrSplit(schedule.cron(), absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  if (fields.size() != 5 || schedule.cron().size() > kMaxCronBytes) {
    return checks::Invalid(QuoteInput(schedule.cron()),
                           " is not five fields: the minute, hour, day, month and weekday; for "
                           "03:00 on each day, write \"0 3 * * *\"");
  }
  Cron cron;
  UC_ASSIGN_OR_RETURN(cron.minutes_, ParseCronField(fields[0], "minute", 0, 59));
  UC_ASSIGN_OR_RETURN(cron.hours_, ParseCronField(fields[1], "hour", 0, 23));
  UC_ASSIGN_OR_RETURN(cron.days_, ParseCronField(fields[2], "day", 1, 31));
  UC_ASSIGN_OR_RETURN(cron.months_, ParseCronField(fields[3], "month", 1, 12));
  UC_ASSIGN_OR_RETURN(cron.weekdays_, ParseCronField(fields[4], "weekday", 0, 7));
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.either_day_ = fields[2][0] != '*' && fields[4][0] != '*';

  // The form rules out the paths and the special names that LoadTimeZone also takes.
  static const RE2 zone_name(R"([A-Z][\w+-]{0,30}(/[\w+-]{1,30}){0,2})");
  const std::string& zone = schedule.timezone();
  if (!zone.empty() &&
      !(RE2::FullMatch(zone, zone_name) && absl::LoadTimeZone(zone, &cron.zone_))) {
    return checks::Invalid("the time zone ", QuoteInput(zone),
                           " is not known; name one such as Europe/Berlin, and install tzdata");
  }
  // A leap year has every date, and each date falls on every weekday in some year.
  for (absl::CivilDay day(2000, 1, 1); day.year() == 2000; ++day) {
    if (cron.months_[day.month()] && (cron.either_day_ || cron.days_[day.day()])) return cron;
  }
  return checks::Invalid(QuoteInput(schedule.cron()), " is never due: no month of it has that day");
}

bool Cron::IsDueOn(absl::CivilDay day) const {
  const bool by_date = days_[day.day()];
  const bool by_weekday = weekdays_[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return months_[day.month()] && (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

absl::Time Cron::NextAfter(absl::Time time) const {
  absl::Time next = absl::InfiniteFuture();
  const auto consider = [&](absl::Time due) {
    if (due > time) next = std::min(next, due);
  };
  // An earlier hour of the clock may yet come again.
  const absl::CivilHour first = absl::ToCivilHour(time, zone_) - 2;
  for (absl::CivilHour hour = first; hour < first + kLongestGapHours; ++hour) {
    if (next != absl::InfiniteFuture() && absl::FromCivil(hour, zone_) >= next) break;
    if (!hours_[hour.hour()] || !IsDueOn(absl::CivilDay(hour))) continue;
    for (int minute = 0; minute < 60; ++minute) {
      if (!minutes_[minute]) continue;
      const absl::TimeZone::TimeInfo info = zone_.At(absl::CivilMinute(hour) + minute);
      consider(info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre);
      if (info.kind == absl::TimeZone::TimeInfo::REPEATED && hours_.count() == 24)
        consider(info.post);
    }
  }
  return next;
}

std::string FormatSchedule(const v1::Schedule& schedule) {
  return absl::StrCat(schedule.cron(), schedule.timezone().empty() ? "" : " ", schedule.timezone());
}

}  // namespace uc
