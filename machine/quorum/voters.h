// Which machines hold the store: one of one or two machines, and three from three on.
#pragma once

#include <optional>

#include "machine/store/view.h"

namespace uc {

struct SeatChange {
  enum Kind { kAddLearner, kPromote, kRemove };

  Kind kind;
  v1::Seating::Seat seat;
};

// The next step from `seating` towards the wanted voters, or none. No step leaves the store without
// a majority of live voters, and a lone voter gets company only if there are enough to make three.
std::optional<SeatChange> NextSeatChange(const ClusterView& view, const v1::Seating& seating);

}  // namespace uc
