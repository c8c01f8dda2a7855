#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "proto/diagnosis/diagnosis.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::alerts {

// Decides when a finding becomes a problem, and when that problem is over, so that neither a
// moment's fault nor a moment's calm is reported. It has no clock. Not thread-safe.
class ProblemTracker {
 public:
  static constexpr absl::Duration kBeginsAfter = absl::Seconds(25);
  static constexpr absl::Duration kEndsAfter = absl::Minutes(1);
  // A frequent job that fails now and then is one problem.
  static constexpr absl::Duration kJobFailureEndsAfter = absl::Minutes(15);
  static constexpr int kMaxProblems = 100;

  // Returns the problems that are open after this report. `open` is what the store has.
  v1::ProblemList Update(const v1::ProblemList& open, const v1::ClusterReport& report);

 private:
  // A kind, or the word for a family of kinds, and a subject.
  using Key = std::pair<std::string, std::string>;

  // Since when each family has been found in every report, or each open problem in none.
  std::map<Key, absl::Time> found_since_;
  std::map<Key, absl::Time> absent_since_;
};

}  // namespace uc::alerts
