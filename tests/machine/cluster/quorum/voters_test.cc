#include "machine/cluster/quorum/voters.h"

#include <algorithm>
#include <random>

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using Member = v1::EtcdMembers::Member;

bool HasLiveMajority(const store::ClusterView& view, const v1::EtcdMembers& etcd_members) {
  int lead = 0;
  for (const Member& member : etcd_members.members()) {
    if (!member.learner()) lead += view.IsLive(member.machine_id()) ? 1 : -1;
  }
  return lead > 0;
}

void Apply(const quorum::MemberChange& change, v1::EtcdMembers& etcd_members) {
  auto& members = *etcd_members.mutable_members();
  const auto member = std::find_if(members.begin(), members.end(), [&](const Member& one) {
    return one.machine_id() == change.member.machine_id();
  });
  ASSERT_EQ(member == members.end(), change.kind == quorum::MemberChange::kAddLearner);
  if (change.kind == quorum::MemberChange::kAddLearner)
    (*members.Add() = change.member).set_learner(true);
  if (change.kind == quorum::MemberChange::kPromote) member->set_learner(false);
  if (change.kind == quorum::MemberChange::kRemove) members.erase(member);
}

void AddRandomMachines(std::mt19937& random, store::ClusterView& view,
                       v1::EtcdMembers& etcd_members) {
  for (int n = static_cast<int>(random() % 6); n >= 0; --n) {
    const std::string id = std::to_string(n);
    v1::Machine& machine = view.machines.rows[id].value;
    machine.set_id(id);
    machine.set_name(id);
    machine.set_membership(random() % 4 == 0 ? v1::Machine::MEMBERSHIP_LEAVING
                                             : v1::Machine::MEMBERSHIP_ACTIVE);
    machine.set_spot(random() % 3 == 0);
    if (random() % 4 == 0)
      machine.mutable_cordon()->set_stage(static_cast<v1::Cordon::Stage>(random() % 3));
    if (random() % 5 != 0) view.live.rows[id];
    if (random() % 2 != 0) continue;
    Member& member = *etcd_members.add_members();
    member.set_machine_id(id);
    member.set_learner(n == 0 && random() % 3 == 0);
  }
}

TEST(NextMemberChange, ConvergesAndNeverLosesALiveMajority) {
  int healthy = 0;
  for (unsigned seed = 0; seed < 5000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    store::ClusterView view;
    v1::EtcdMembers etcd_members;
    AddRandomMachines(random, view, etcd_members);
    if (!HasLiveMajority(view, etcd_members)) continue;
    const std::set<std::string> overdue = {"0", "2", "4"};
    for (int steps = 0; const auto change = quorum::NextMemberChange(view, etcd_members, overdue);
         ++steps) {
      ASSERT_LT(steps, 20);
      Apply(*change, etcd_members);
      ASSERT_TRUE(HasLiveMajority(view, etcd_members));
    }
    std::vector<v1::Machine> eligible = view.ActiveMachines();
    std::erase_if(eligible, [](const v1::Machine& one) {
      return one.cordon().stage() >= v1::Cordon::STAGE_DRAINING;
    });
    const size_t active = eligible.size();
    if (active == 0 || view.live.rows.size() < view.machines.rows.size()) continue;
    ++healthy;
    EXPECT_EQ(etcd_members.members_size(), active >= 3 ? 3 : 1);
    int spot_voters = 0;
    for (const Member& member : etcd_members.members()) {
      EXPECT_EQ(std::ranges::count(eligible, member.machine_id(), &v1::Machine::id), 1);
      spot_voters += view.machines.Get(member.machine_id()).spot() ? 1 : 0;
    }
    const auto others = static_cast<int>(std::ranges::count(eligible, false, &v1::Machine::spot));
    EXPECT_EQ(spot_voters, std::max(0, etcd_members.members_size() - others));
  }
  EXPECT_GT(healthy, 500);
}

TEST(NextMemberChange, PassesOverADaemonThatIsOlderThanAllVoters) {
  store::ClusterView view;
  v1::EtcdMembers etcd_members;
  for (const std::string id : {"a", "b", "c", "d"}) {
    v1::Machine& machine = view.machines.rows[id].value;
    machine.set_id(id);
    machine.set_name(id);
    machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    view.live.rows[id].value.set_format(id == "b" ? 0 : 2);
  }
  etcd_members.add_members()->set_machine_id("a");
  Member& stuck = *etcd_members.add_members();
  stuck.set_machine_id("b");
  stuck.set_learner(true);
  while (const auto change = quorum::NextMemberChange(view, etcd_members))
    Apply(*change, etcd_members);
  std::string voters;
  for (const Member& member : etcd_members.members()) voters += member.machine_id();
  EXPECT_EQ(voters, "acd");
}

TEST(NextMemberChange, AnOverdueVoterIsReplacedOnlyByALiveMachine) {
  store::ClusterView view = {.connected = true};
  v1::EtcdMembers& etcd_members = view.etcd_members.rows[""].value;
  for (const std::string id : {"a", "b", "down", "spare"}) {
    v1::Machine& machine = view.machines.rows[id].value;
    machine.set_id(id);
    machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    if (id != "spare") etcd_members.add_members()->set_machine_id(id);
    if (id.size() == 1) view.live.rows[id];
  }
  quorum::VoterAbsences absences;
  const absl::Time start = absl::UnixEpoch();
  const auto overdue_after = [&](int seconds) {
    return absences.Observe(view, quorum::GracePeriod(view), start + absl::Seconds(seconds))
        .overdue;
  };
  EXPECT_EQ(absences.Observe(view, quorum::GracePeriod(view), start).next_check,
            start + absl::Minutes(1));
  EXPECT_FALSE(quorum::NextMemberChange(view, etcd_members, overdue_after(60)))
      << "the spare is down too";
  view.live.rows["spare"];
  view.connected = false;
  EXPECT_TRUE(overdue_after(61).empty());
  view.connected = true;
  EXPECT_FALSE(quorum::NextMemberChange(view, etcd_members, overdue_after(62)));
  const std::set<std::string> overdue = overdue_after(122);
  while (const auto change = quorum::NextMemberChange(view, etcd_members, overdue))
    Apply(*change, etcd_members);
  EXPECT_EQ(etcd_members.members_size(), 3);
  EXPECT_TRUE(view.IsVoter("spare"));
  EXPECT_FALSE(view.IsVoter("down"));
}

}  // namespace
}  // namespace uc::testing
