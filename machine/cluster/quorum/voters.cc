#include "machine/cluster/quorum/voters.h"

#include <algorithm>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "proto/convert.h"

namespace uc::quorum {
namespace {

// Returns whether the machine's daemon is older than that of every live voter. Its etcd may then be
// older than theirs too, and etcd refuses such a member.
bool IsBehindVoters(const store::ClusterView& view, const v1::EtcdMembers& etcd_members,
                    const std::string& machine_id) {
  bool behind = false;
  for (const v1::EtcdMembers::Member& member : etcd_members.members()) {
    if (member.learner() || !view.IsLive(member.machine_id())) continue;
    behind = view.live.Get(machine_id).format() < view.live.Get(member.machine_id()).format();
    if (!behind) break;
  }
  return behind;
}

}  // namespace

bool MayVote(const v1::Machine& machine) {
  // STAGE_CORDONED is the enum's default, so a machine with no cordon has that stage too.
  return machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
         machine.cordon().stage() == v1::Cordon::STAGE_CORDONED;
}

bool VotersSettledWithout(const store::ClusterView& view, const std::string& machine_id) {
  const v1::EtcdMembers& etcd_members = view.etcd_members.Get("");
  return !NextMemberChange(view, etcd_members) &&
         std::none_of(etcd_members.members().begin(), etcd_members.members().end(),
                      [&](const auto& member) { return member.machine_id() == machine_id; });
}

bool HasReplacementVoter(const store::ClusterView& view, const std::string& machine_id) {
  return std::ranges::any_of(view.ActiveMachines(), [&](const v1::Machine& other) {
    return other.id() != machine_id && view.IsLive(other.id()) && MayVote(other);
  });
}

std::optional<MemberChange> NextMemberChange(const store::ClusterView& view,
                                             const v1::EtcdMembers& etcd_members,
                                             const std::set<std::string>& overdue) {
  using Member = v1::EtcdMembers::Member;
  const auto live = [&](const Member& member) { return view.IsLive(member.machine_id()); };
  const auto staying = [&](const Member& member) {
    return MayVote(view.machines.Get(member.machine_id()));
  };
  const auto spot = [&](const Member& member) {
    return view.machines.Get(member.machine_id()).spot();
  };
  const auto can_join = [&](const std::string& machine_id) {
    return view.IsLive(machine_id) && !IsBehindVoters(view, etcd_members, machine_id);
  };
  std::vector<Member> voters;
  for (const Member& member : etcd_members.members()) {
    // etcd allows one learner at a time, so an existing learner is dealt with first.
    if (member.learner())
      return MemberChange{can_join(member.machine_id()) && staying(member) ? MemberChange::kPromote
                                                                           : MemberChange::kRemove,
                          member};
    voters.push_back(member);
  }

  std::vector<v1::Machine> active = view.ActiveMachines();
  std::erase_if(active, std::not_fn(MayVote));
  std::ranges::stable_sort(active, {}, &v1::Machine::spot);
  std::vector<Member> candidates;
  for (const v1::Machine& machine : active) {
    const auto on_this_machine = [&](const Member& member) {
      return member.machine_id() == machine.id();
    };
    if (can_join(machine.id()) && std::none_of(voters.begin(), voters.end(), on_this_machine)) {
      candidates.emplace_back().set_machine_id(machine.id());
    }
  }
  const ptrdiff_t wanted = active.size() >= 3 ? 3 : 1;
  const ptrdiff_t kept = std::count_if(voters.begin(), voters.end(), staying);
  const ptrdiff_t alive = std::count_if(voters.begin(), voters.end(), live);
  const ptrdiff_t total = std::ssize(voters);

  // Dead voters are removed first, then voters that are leaving, then spot machines.
  std::stable_sort(voters.begin(), voters.end(), [&](const Member& a, const Member& b) {
    return std::tuple(live(a), staying(a), !spot(a)) < std::tuple(live(b), staying(b), !spot(b));
  });
  const auto removable = std::find_if(voters.begin(), voters.end(), [&](const Member& member) {
    const bool replaceable =
        !live(member) && overdue.contains(member.machine_id()) && !candidates.empty();
    return (!staying(member) || kept > wanted || replaceable) &&
           2 * (alive - (live(member) ? 1 : 0)) > total - 1;
  });
  const bool lacking = kept < wanted && !candidates.empty() &&
                       (total > 1 || kept == 0 || kept + std::ssize(candidates) >= wanted);
  const bool replace_spot = kept == wanted && kept == total && alive == total &&
                            !candidates.empty() && !spot(candidates.front()) &&
                            std::ranges::any_of(voters, spot);
  const bool grow = lacking || replace_spot;
  if (removable != voters.end() && !(grow && live(*removable)))
    return MemberChange{MemberChange::kRemove, *removable};
  if (grow) return MemberChange{MemberChange::kAddLearner, candidates.front()};
  return std::nullopt;
}

absl::Duration GracePeriod(const store::ClusterView& view) {
  const v1::Policy& policy = view.settings.Get("").policy();
  return policy.has_repair_grace() ? FromProto(policy.repair_grace()) : absl::Seconds(60);
}

VoterAbsences::Result VoterAbsences::Observe(const store::ClusterView& view, absl::Duration grace,
                                             absl::Time now) {
  Result result;
  const std::map<std::string, absl::Time> before = std::exchange(down_since_, {});
  for (const v1::EtcdMembers::Member& member : view.etcd_members.Get("").members()) {
    const std::string& id = member.machine_id();
    if (!view.connected || view.IsLive(id)) continue;
    const absl::Time due = (down_since_[id] = before.contains(id) ? before.at(id) : now) + grace;
    if (due <= now) {
      result.overdue.insert(id);
    } else {
      result.next_check = std::min(result.next_check, due);
    }
  }
  return result;
}

}  // namespace uc::quorum
