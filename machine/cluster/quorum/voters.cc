#include "machine/cluster/quorum/voters.h"

#include <algorithm>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "proto/convert.h"

namespace uc {

bool MayVote(const v1::Machine& machine) {
  // STAGE_CORDONED is the enum's default, so a machine with no cordon has that stage too.
  return machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
         machine.cordon().stage() == v1::Cordon::STAGE_CORDONED;
}

bool HasSettledWithout(const ClusterView& view, const std::string& machine_id) {
  const v1::Seating& seating = view.seating.Get("");
  return !NextSeatChange(view, seating) &&
         std::none_of(seating.seats().begin(), seating.seats().end(),
                      [&](const auto& seat) { return seat.machine_id() == machine_id; });
}

bool HasHeir(const ClusterView& view, const std::string& machine_id) {
  return std::ranges::any_of(view.ActiveMachines(), [&](const v1::Machine& other) {
    return other.id() != machine_id && view.IsLive(other.id()) && MayVote(other);
  });
}

std::optional<SeatChange> NextSeatChange(const ClusterView& view, const v1::Seating& seating,
                                         const std::set<std::string>& overdue) {
  using Seat = v1::Seating::Seat;
  const auto live = [&](const Seat& seat) { return view.IsLive(seat.machine_id()); };
  const auto staying = [&](const Seat& seat) {
    return MayVote(view.machines.Get(seat.machine_id()));
  };
  const auto spot = [&](const Seat& seat) { return view.machines.Get(seat.machine_id()).spot(); };
  std::vector<Seat> voters;
  for (const Seat& seat : seating.seats()) {
    // etcd allows one learner at a time, so an existing learner is dealt with first.
    if (seat.learner())
      return SeatChange{live(seat) && staying(seat) ? SeatChange::kPromote : SeatChange::kRemove,
                        seat};
    voters.push_back(seat);
  }

  std::vector<v1::Machine> active = view.ActiveMachines();
  std::erase_if(active, std::not_fn(MayVote));
  std::ranges::stable_sort(active, {}, &v1::Machine::spot);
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

  // Dead voters are removed first, then voters that are leaving, then spot machines.
  std::stable_sort(voters.begin(), voters.end(), [&](const Seat& a, const Seat& b) {
    return std::tuple(live(a), staying(a), !spot(a)) < std::tuple(live(b), staying(b), !spot(b));
  });
  const auto spare = std::find_if(voters.begin(), voters.end(), [&](const Seat& seat) {
    const bool replaceable =
        !live(seat) && overdue.contains(seat.machine_id()) && !candidates.empty();
    return (!staying(seat) || kept > wanted || replaceable) &&
           2 * (alive - (live(seat) ? 1 : 0)) > total - 1;
  });
  const bool lacking = kept < wanted && !candidates.empty() &&
                       (total > 1 || kept == 0 || kept + std::ssize(candidates) >= wanted);
  const bool outclassed = kept == wanted && kept == total && alive == total &&
                          !candidates.empty() && !spot(candidates.front()) &&
                          std::ranges::any_of(voters, spot);
  const bool grow = lacking || outclassed;
  if (spare != voters.end() && !(grow && live(*spare)))
    return SeatChange{SeatChange::kRemove, *spare};
  if (grow) return SeatChange{SeatChange::kAddLearner, candidates.front()};
  return std::nullopt;
}

absl::Duration GracePeriod(const ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return policy.has_repair_grace() ? FromProto(policy.repair_grace()) : absl::Seconds(60);
}

VoterAbsences::Verdict VoterAbsences::Observe(const ClusterView& view, absl::Duration grace,
                                              absl::Time now) {
  Verdict verdict;
  const std::map<std::string, absl::Time> before = std::exchange(down_since_, {});
  for (const v1::Seating::Seat& seat : view.seating.Get("").seats()) {
    const std::string& id = seat.machine_id();
    if (!view.connected || view.IsLive(id)) continue;
    const absl::Time due = (down_since_[id] = before.contains(id) ? before.at(id) : now) + grace;
    if (due <= now) {
      verdict.overdue.insert(id);
    } else {
      verdict.look_again = std::min(verdict.look_again, due);
    }
  }
  return verdict;
}

}  // namespace uc
