#pragma once

#include <bitset>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// The due times of a Schedule.
//
// A time of day is due once on each day, whatever the zone's clocks do. If they skip it, it is due
// as they jump, and if they repeat it, at its first passing. Only a schedule for every hour is also
// due in the repeated hour.
class Cron {
 public:
  // Fails unless the schedule is due at some time. The error names the field at fault.
  static absl::StatusOr<Cron> Parse(const v1::Schedule& schedule);

  // Returns the first due time that is later than `time`.
  absl::Time NextAfter(absl::Time time) const;

 private:
  using Values = std::bitset<60>;

  Cron() = default;
  bool IsDueOn(absl::CivilDay day) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  // Sunday is 0.
  Values weekdays_;
  // Whether both day fields are restricted, so that a day has to match only one of them.
  bool either_day_ = false;
  absl::TimeZone zone_;
};

// Returns text such as "0 3 * * * Europe/Berlin".
std::string FormatSchedule(const v1::Schedule& schedule);

}  // namespace uc
