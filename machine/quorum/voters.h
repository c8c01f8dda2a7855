// Which machines hold the store: one of one or two machines, and three from three on. Spot
// machines do only where there are too few others.
#pragma once

#include <optional>
#include <string>

#include "machine/store/view.h"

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
std::optional<SeatChange> NextSeatChange(const ClusterView& view, const v1::Seating& seating);

}  // namespace uc
