#include "machine/telemetry/alerts/error_history.h"

namespace uc::alerts {
namespace {

constexpr absl::Duration kRecent = absl::Minutes(5);
constexpr absl::Duration kEarlier = absl::Hours(1);

}  // namespace

v1::CountErrorsResponse ErrorHistory::Count(
    const std::vector<v1::MeasureUsageResponse::Traffic>& counters, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  // After a long gap, nothing says when the answers were given.
  const bool continuous = now - std::exchange(counted_at_, now) <= kRecent;
  auto before = std::exchange(series_, {});
  v1::CountErrorsResponse response;
  for (const v1::MeasureUsageResponse::Traffic& traffic : counters) {
    const std::pair key(traffic.project(), traffic.service());
    Series& series = series_[key] = std::move(before[key]);
    Counts total;
    for (const auto& [status_class, count] : traffic.responses()) {
      total.responses += count;
      if (status_class == 5) total.errors += count;
    }
    const Counts last = std::exchange(series.last, total);
    if (continuous && total.responses > last.responses && total.errors >= last.errors) {
      if (series.minutes.empty() || now - series.minutes.back().first >= absl::Minutes(1))
        series.minutes.emplace_back(now, Counts());
      series.minutes.back().second.responses += total.responses - last.responses;
      series.minutes.back().second.errors += total.errors - last.errors;
    }
    while (!series.minutes.empty() && now - series.minutes.front().first > kRecent + kEarlier)
      series.minutes.pop_front();
    if (series.minutes.empty()) continue;
    Counts recent;
    Counts earlier;
    for (const auto& [time, counts] : series.minutes) {
      Counts& sum = now - time <= kRecent ? recent : earlier;
      sum.responses += counts.responses;
      sum.errors += counts.errors;
    }
    v1::CountErrorsResponse::Entry& entry = *response.add_services();
    entry.set_project(traffic.project());
    entry.set_service(traffic.service());
    entry.set_recent_responses(recent.responses);
    entry.set_recent_errors(recent.errors);
    entry.set_earlier_responses(earlier.responses);
    entry.set_earlier_errors(earlier.errors);
  }
  return response;
}

}  // namespace uc::alerts
