// Which machines hold the store: one of one or two machines, and three from three on. Spot
// machines do only where there are too few others.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"

namespace uc {

struct SeatChange {
  enum Kind { kAddLearner, kPromote, kRemove };

  Kind kind;
  v1::Seating::Seat seat;
};

// Whether it is active, and is not being drained. A cordon alone does not move a vote.
bool MayVote(const v1::Machine& machine);

// Whether another machine is up that could take its vote.
bool HasHeir(const ClusterView& view, const std::string& machine_id);

// Whether the voters are as they should be, and it is none of them.
bool HasSettledWithout(const ClusterView& view, const std::string& machine_id);

// The next step from `seating` towards the wanted voters, or none. No step leaves the store without
// a majority of live voters, and a lone voter gets company only if there are enough to make three.
// A voter whose machine's id is in `overdue` gives way, if another machine is up to take its place.
std::optional<SeatChange> NextSeatChange(const ClusterView& view, const v1::Seating& seating,
                                         const std::set<std::string>& overdue = {});

// How long a machine may be away before it loses its vote, and its replicas are replaced.
absl::Duration GracePeriod(const ClusterView& view);

// Keeps the time for which each voter has been down. It reads no clock.
class VoterAbsences {
 public:
  struct Verdict {
    // The ids of the machines that have been down for the whole grace period.
    std::set<std::string> overdue;
    // When the next one will have been.
    absl::Time look_again = absl::InfiniteFuture();
  };

  // Time without the store does not count, for no machine can be live then.
  Verdict Observe(const ClusterView& view, absl::Duration grace, absl::Time now);

 private:
  std::map<std::string, absl::Time> down_since_;
};

}  // namespace uc
