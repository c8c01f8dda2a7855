#include "machine/quorum/voters.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace uc {

std::optional<SeatChange> NextSeatChange(const ClusterView& view, const v1::Seating& seating) {
  using Seat = v1::Seating::Seat;
  const auto live = [&](const Seat& seat) { return view.IsLive(seat.machine_id()); };
  const auto staying = [&](const Seat& seat) {
    return view.machines.Get(seat.machine_id()).membership() == v1::Machine::MEMBERSHIP_ACTIVE;
  };
  std::vector<Seat> voters;
  for (const Seat& seat : seating.seats()) {
    // etcd allows one learner at a time, so it comes first.
    if (seat.learner())
      return SeatChange{live(seat) && staying(seat) ? SeatChange::kPromote : SeatChange::kRemove,
                        seat};
    voters.push_back(seat);
  }

  const std::vector<v1::Machine> active = view.ActiveMachines();
  std::vector<Seat> candidates;
  for (const v1::Machine& machine : active) {
    const auto is_its = [&](const Seat& seat) { return seat.machine_id() == machine.id(); };
    if (view.IsLive(machine.id()) && std::none_of(voters.begin(), voters.end(), is_its)) {
      candidates.emplace_back().set_machine_id(machine.id());
    }
  }
  const ptrdiff_t wanted = active.size() >= 3 ? 3 : 1;
  const ptrdiff_t kept = std::count_if(voters.begin(), voters.end(), staying);
  const ptrdiff_t alive = std::count_if(voters.begin(), voters.end(), live);
  const ptrdiff_t total = std::ssize(voters);

  // The dead go first, then those that are leaving.
  std::stable_sort(voters.begin(), voters.end(), [&](const Seat& a, const Seat& b) {
    return std::pair(live(a), staying(a)) < std::pair(live(b), staying(b));
  });
  const auto spare = std::find_if(voters.begin(), voters.end(), [&](const Seat& seat) {
    return (!staying(seat) || kept > wanted) && 2 * (alive - (live(seat) ? 1 : 0)) > total - 1;
  });
  const bool grow = kept < wanted && !candidates.empty() &&
                    (total > 1 || kept == 0 || kept + std::ssize(candidates) >= wanted);
  if (spare != voters.end() && !(grow && live(*spare)))
    return SeatChange{SeatChange::kRemove, *spare};
  if (grow) return SeatChange{SeatChange::kAddLearner, candidates.front()};
  return std::nullopt;
}

}  // namespace uc
