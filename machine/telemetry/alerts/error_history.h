#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "uc/v1/query.pb.h"

namespace uc::alerts {

// Turns the ingress's counters into counts for the last five minutes, and for the hour before. It
// has no thread: it learns from each call, and the coordinator calls regularly. Thread-safe.
class ErrorHistory {
 public:
  v1::CountErrorsResponse Count(const std::vector<v1::MeasureUsageResponse::Traffic>& counters,
                                absl::Time now);

 private:
  struct Counts {
    uint64_t responses = 0;
    uint64_t errors = 0;
  };

  struct Series {
    Counts last;
    // What was added in each minute that had any answer, oldest first.
    std::deque<std::pair<absl::Time, Counts>> minutes;
  };

  absl::Mutex mutex_;
  // By project and service.
  std::map<std::pair<std::string, std::string>, Series> series_ ABSL_GUARDED_BY(mutex_);
  absl::Time counted_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace uc::alerts
