#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/later_stages.h"
#include "machine/deploy/plan/plan.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/drain_survey.h"
#include "machine/operations/maintenance/rebalance.h"
#include "machine/operations/maintenance/repair_policy.h"
#include "machine/operations/maintenance/serving_replicas.h"
#include "machine/operations/maintenance/settings.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/machine/operations/maintenance/scene.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Code = absl::StatusCode;
using Mount = v1::Mount;

v1::ServiceSpec With(v1::ServiceSpec spec, Mount::Type type, const std::string& source,
                     bool read_only = false) {
  Mount& mount = *spec.mutable_container()->add_mounts();
  mount.set_type(type);
  mount.set_source(source);
  mount.set_target("/data");
  mount.set_read_only(read_only);
  return spec;
}

v1::ServiceSpec StoppingFirst(v1::ServiceSpec spec) {
  spec.mutable_update()->set_order(v1::RolloutConfig::ORDER_STOP_FIRST);
  return spec;
}

TEST(Repair, ReplacesOnlyWhatHasNoDataAndMayRunTwice) {
  const v1::ServiceSpec one = MakeSpec({});
  const v1::ServiceSpec two = MakeSpec({.replicas = 2});
  v1::ServiceSpec hooked = one;
  hooked.mutable_pre_deploy()->mutable_command()->add_values("migrate");
  for (const auto& [spec, expected] : std::vector<std::pair<v1::ServiceSpec, std::string>>{
           {one, "~web/1 m1"},
           {hooked, "~web/1 m1"},
           {two, "~web/1 m2"},
           {StoppingFirst(two), "~web/1 m2"},
           {MakeSpec({.machines = {"m2", "m3", "removed"}}), "~web/1 m2"},
           {With(one, Mount::TYPE_BIND, "/etc/localtime", true), "~web/1 m1"},
           {With(one, Mount::TYPE_TMPFS, ""), "~web/1 m1"},
           {StoppingFirst(one), "none"},
           {MakeSpec({.ports = {"9000:80/tcp@host"}}), "none"},
           {With(one, Mount::TYPE_VOLUME, "data"), "none"},
           {With(one, Mount::TYPE_VOLUME, "data", true), "none"},
           {With(two, Mount::TYPE_VOLUME, ""), "none"},
           {With(one, Mount::TYPE_BIND, "/srv"), "none"}}) {
    SCOPED_TRACE(spec.ShortDebugString());
    Scene scene(3);
    scene.Run(spec, spec.replicas() == 2 ? Lines{"m3", "m1"} : Lines{"m3"});
    scene.view.live.rows.erase("m3");
    EXPECT_EQ(scene.RepairAt(0), "none");
    EXPECT_EQ(scene.RepairAt(59), "none");
    EXPECT_EQ(scene.RepairAt(60), expected);
  }
}

class LostMachine : public ::testing::Test {
 protected:
  LostMachine() {
    scene_.Run(MakeSpec({.replicas = 2}), {"m3", "m3"});
    scene_.view.live.rows.erase("m3");
    EXPECT_EQ(scene_.RepairAt(0), "none");
  }

  Scene scene_{3};
};

TEST_F(LostMachine, WhatARepairLeavesIsTriedAgainLessAndLessOften) {
  EXPECT_EQ(scene_.decision.next_check, absl::FromUnixSeconds(60));
  EXPECT_EQ(scene_.RepairAt(60), "~web/1 m1, ~web/2 m2");
  scene_.view.replicas.rows.erase("shop.web.1.r1");
  Lines tries;
  for (int second = 61; second < 100; ++second) {
    if (const std::string moves = scene_.RepairAt(second); moves != "none")
      tries.push_back(absl::StrCat(second, " ", moves));
  }
  EXPECT_THAT(tries, ElementsAre("62 ~web/2 m1", "66 ~web/2 m2", "74 ~web/2 m1", "90 ~web/2 m1"));
}

TEST_F(LostMachine, AnImagesOwnVolumeAlsoKeepsAReplicaOnItsMachine) {
  for (const char* name : {"shop.web.1.r1", "shop.web.2.r1"})
    scene_.StatusOf(name).add_writable_volumes("own");
  EXPECT_EQ(scene_.RepairAt(600), "none");
}

TEST_F(LostMachine, TheGracePeriodRestartsWhenTheMachineOrQuorumHasBeenBack) {
  scene_.view.connected = false;
  EXPECT_EQ(scene_.RepairAt(70), "none");
  scene_.view.connected = true;
  EXPECT_EQ(scene_.RepairAt(80), "none");
  scene_.view.live.rows["m3"];
  EXPECT_EQ(scene_.RepairAt(130), "none");
  scene_.view.live.rows.erase("m3");
  EXPECT_EQ(scene_.RepairAt(140), "none");
  EXPECT_EQ(scene_.RepairAt(200), "~web/1 m1, ~web/2 m2");
}

TEST_F(LostMachine, NothingMovesWhileMostLookLost) {
  scene_.view.live.rows.erase("m2");
  EXPECT_EQ(scene_.RepairAt(100), "none");
  EXPECT_THAT(scene_.decision.blocked_reason, HasSubstr("most machines"));
  // A machine that was drained and switched off is not lost.
  scene_.Machine("m2").mutable_cordon()->set_stage(v1::Cordon::STAGE_DRAINED);
  EXPECT_EQ(scene_.RepairAt(110), "none");
  EXPECT_EQ(scene_.RepairAt(170), "~web/1 m1, ~web/2 m1");
}

TEST_F(LostMachine, FollowsThePolicyAndOnlyOneMachineActs) {
  v1::Policy& policy = *scene_.view.settings.rows[""].value.mutable_policy();
  *policy.mutable_repair_grace() = ToProto(absl::Seconds(5));
  policy.set_repair(false);
  EXPECT_EQ(scene_.RepairAt(5), "none");
  policy.set_repair(true);
  EXPECT_EQ(scene_.RepairAt(5), "~web/1 m1, ~web/2 m2");
  scene_.repair_policy = maintenance::RepairPolicy("m2");
  EXPECT_EQ(scene_.RepairAt(5), "none");
  EXPECT_EQ(scene_.RepairAt(100), "none");
}

TEST_F(LostMachine, WaitsForARolloutAndLeavesAPauseResumable) {
  scene_.Rollout();
  EXPECT_EQ(scene_.RepairAt(60), "none");
  scene_.Pause();
  EXPECT_EQ(scene_.RepairAt(61), "none");
  EXPECT_THAT(scene_.decision.blocked_reason, HasSubstr("paused"));
  scene_.Rollout().mutable_outcome()->set_result(v1::Outcome::RESULT_ROLLED_BACK);
  EXPECT_EQ(scene_.RepairAt(62), "~web/1 m1, ~web/2 m2");
}

TEST_F(LostMachine, ItsReturnAtTheLastMomentLeavesNothingToDo) {
  const maintenance::RepairPolicy::Decision decision =
      scene_.repair_policy.Evaluate(scene_.view, absl::FromUnixSeconds(60));
  scene_.view.live.rows["m3"];
  EXPECT_EQ(scene_.Moves(decision.repair.value_or(v1::Deployment())), "");
}

TEST_F(LostMachine, OnceRemovedItIsNotWaitedFor) {
  EXPECT_TRUE(maintenance::IsReplaceable(scene_.view, scene_.view.replicas.Get("shop.web.1.r1")));
  scene_.view.machines.rows.erase("m3");
  scene_.view.settings.rows[""].value.mutable_policy()->set_repair(false);
  EXPECT_EQ(scene_.RepairAt(1), "~web/1 m1, ~web/2 m2");
}

TEST_F(LostMachine, AReplacementThatFailsLeavesTheLostReplicaAsItWas) {
  v1::Replica fresh = scene_.view.replicas.Get("shop.web.1.r1");
  fresh.set_name("shop.web.1.r1-2");
  fresh.set_machine_id("m1");
  scene_.view.replicas.rows[fresh.name()].value = fresh;
  scene_.view.replicas.rows["shop.web.1.r1"].value.set_phase(v1::Replica::PHASE_DRAINING);
  const plan::RolloutContext context = {
      .project = "shop",
      .revision = 2,
      .specs = {{"web", scene_.view.specs.Find(store::keys::SpecId("shop", 1, "web"))}},
      .relocation = v1::Relocation::PURPOSE_REPAIR,
      .created_replicas = {fresh.name()}};
  for (const bool removed : {false, true}) {
    if (removed) scene_.view.machines.rows.erase("m3");
    Lines steps;
    for (const v1::Step& step : plan::PlanUndo(context, scene_.Observed()).steps)
      steps.push_back(v1::Step::Kind_Name(step.kind()).substr(5) + " " + step.replica().name());
    EXPECT_THAT(steps,
                ElementsAre("CHECK shop.web.1.r1", "ROUTE shop.web.1.r1", "UNROUTE " + fresh.name(),
                            "STOP " + fresh.name(), "SETTLE ", "REMOVE " + fresh.name()));
  }
}

TEST(Repair, AContainerThatCannotComeBackIsReplaced) {
  Scene scene(1);
  scene.Run(MakeSpec({}), {"m1"});
  scene.StatusOf("shop.web.1.r1").set_state(v1::ReplicaStatus::STATE_MISSING);
  EXPECT_EQ(scene.RepairAt(0), "none");
  EXPECT_EQ(scene.RepairAt(60), "~web/1 m1");
}

TEST(Repair, ALostMachinesReplicasOfOneProjectShareARolloutAndThenGoSingly) {
  Scene scene(3);
  scene.Run(MakeSpec({.replicas = 25}), Lines(25, "m3"));
  scene.Run(MakeSpec({.name = "worker", .replicas = 25}), Lines(25, "m3"));
  scene.view.live.rows.erase("m3");
  const auto repair_at = [&](int seconds) {
    return scene.repair_policy.Evaluate(scene.view, absl::FromUnixSeconds(seconds))
        .repair.value_or(v1::Deployment());
  };
  repair_at(0);
  const v1::Deployment all = repair_at(60);
  EXPECT_EQ(all.relocation().replicas().size(), 50);
  EXPECT_EQ(std::ranges::count(scene.Moves(all), '~'), 50);
  EXPECT_EQ(repair_at(61).relocation().replicas().size(), 0);
  EXPECT_EQ(repair_at(62).relocation().replicas().size(), 1);
}

TEST(Repair, ACompletedReplicaIsNotRunAgain) {
  Scene scene(3);
  scene.Run(MakeSpec({}), {"m3"});
  scene.StatusOf("shop.web.1.r1").set_state(v1::ReplicaStatus::STATE_COMPLETED);
  scene.view.live.rows.erase("m3");
  scene.RepairAt(0);
  EXPECT_EQ(scene.RepairAt(600), "none");
}

TEST(Repair, AGlobalServiceFollowsSchedulableMachinesAtOnceAndWaitsForLostOnes) {
  Scene scene(5);
  scene.Run(MakeSpec({.replicas = kGlobal, .machines = {"m1", "m2", "m3", "m4"}}), {"m1", "m2"});
  scene.view.live.rows.erase("m2");
  scene.Machine("m3").mutable_cordon();
  EXPECT_EQ(scene.RepairAt(0), "+web/3 m4");
  scene.Run(MakeSpec({.replicas = kGlobal, .machines = {"m1", "m2", "m3", "m4"}}),
            {"m1", "m2", "m4"});
  EXPECT_EQ(scene.RepairAt(600), "none");
}

TEST(Cordon, KeepsOffWhatCanRunElsewhere) {
  const auto db = [](int version) {
    return With(MakeSpec({.version = version}), Mount::TYPE_VOLUME, "data");
  };
  struct Case {
    v1::ServiceSpec before;
    Lines machines;
    v1::ServiceSpec after;
    std::string moves;
  };
  for (const Case& one : std::vector<Case>{
           {MakeSpec({}), {"m1"}, MakeSpec({}), ""},
           {MakeSpec({}), {"m1"}, MakeSpec({.replicas = 3}), "+web/2 m2, +web/3 m2"},
           {MakeSpec({}), {"m1"}, MakeSpec({.version = 2}), "~web/1 m2"},
           {MakeSpec({.replicas = 2}), {"m1", "m2"}, MakeSpec({}), "-web/1 m1"},
           {MakeSpec({}), {"m1"}, MakeSpec({.version = 2, .machines = {"m1"}}), "~web/1 m1"},
           {MakeSpec({}),
            {"m2"},
            MakeSpec({.machines = {"m1"}}),
            "web/1 fits on no machine: m1 is cordoned"},
           {db(1), {"m1"}, db(2), "~web/1 m1"},
           {MakeSpec({.replicas = kGlobal}), {"m2"}, MakeSpec({.replicas = kGlobal}), ""},
           {MakeSpec({.replicas = kGlobal}),
            {"m1", "m2"},
            MakeSpec({.replicas = kGlobal, .version = 2}),
            "~web/1 m1, ~web/2 m2"}}) {
    Scene scene(2);
    scene.Machine("m1").mutable_cordon();
    scene.AddVolumeLocation("data", "m1");
    scene.Run(one.before, one.machines);
    v1::Deployment deployment = MakeDeployment({});
    *deployment.add_services() = one.after;
    EXPECT_EQ(scene.Moves(deployment), one.moves);
  }
}

TEST(Drain, MovesWhatIsMovableAndSaysWhyTheRestStays) {
  Scene scene(3);
  scene.Run(MakeSpec({"web", 3}), {"m1", "m1", "m2"});
  scene.Run(MakeSpec({"agent", kGlobal}), {"m1", "m2", "m3"});
  scene.Run(With(MakeSpec({"db"}), Mount::TYPE_VOLUME, "data"), {"m1"});
  scene.Run(With(MakeSpec({"cache"}), Mount::TYPE_VOLUME, ""), {"m1"});
  scene.Run(With(With(MakeSpec({"files"}), Mount::TYPE_VOLUME, "index"), Mount::TYPE_BIND, "/srv"),
            {"m1"});
  for (const char* volume : {"data", "index", "unused", "twin"})
    scene.AddVolumeLocation(volume, "m1");
  scene.AddVolumeLocation("twin", "m2");

  const maintenance::DrainSurvey survey = maintenance::SurveyDrain(scene.view, "m1");
  EXPECT_EQ(scene.Moves(survey.relocations.at("shop").at(0)), "-agent/1 m1, ~web/1 m3, ~web/2 m2");
  EXPECT_EQ(survey.staying.at("shop.db.1.r1").detail(),
            "it is kept on the machine by the volume data");
  EXPECT_THAT(survey.staying.at("shop.cache.1.r1").detail(), HasSubstr("anonymous"));
  EXPECT_THAT(survey.staying.at("shop.files.1.r1").detail(), HasSubstr("/srv"));
  EXPECT_THAT(survey.volumes, ElementsAre("data", "index", "unused"));
  EXPECT_THAT(survey.movable_volumes, ElementsAre("data", "unused"));

  v1::Deployment forced;
  maintenance::AddToRelocation(scene.view.replicas.Get("shop.db.1.r1"),
                               v1::Relocation::PURPOSE_DRAIN, "m2", forced);
  EXPECT_EQ(scene.Moves(forced), "db/1 is tied to m1 by the volume data");
  scene.Pause();
  EXPECT_THAT(scene.Moves(survey.relocations.at("shop").at(0)), HasSubstr("paused"));
}

TEST(Drain, AStopFirstSingletonGoesByItselfAndNotFromAMachineThatIsAway) {
  Scene scene(2);
  scene.Run(StoppingFirst(MakeSpec({"cron"})), {"m2"});
  scene.Run(MakeSpec({}), {"m2"});
  EXPECT_EQ(scene.Moves(maintenance::SurveyDrain(scene.view, "m2").relocations.at("shop").at(1)),
            "~cron/1 m1");
  scene.view.live.rows.erase("m2");
  const maintenance::DrainSurvey survey = maintenance::SurveyDrain(scene.view, "m2");
  EXPECT_EQ(survey.relocations.at("shop").size(), 1);
  EXPECT_THAT(survey.staying.at("shop.cron.1.r1").detail(), HasSubstr("must not run twice"));
}

TEST(Drain, AReplicaHasNotLeftUntilItsRolloutHasCommitted) {
  Scene scene(2);
  scene.Run(MakeSpec({}), {"m2"});
  scene.view.replicas.rows["shop.web.1.r1"].value.set_phase(v1::Replica::PHASE_RETIRED);
  scene.Rollout().add_services("web");
  EXPECT_EQ(maintenance::SurveyDrain(scene.view, "m2").movable.size(), 1);
  scene.Rollout().mutable_outcome()->set_result(v1::Outcome::RESULT_COMMITTED);
  EXPECT_THAT(maintenance::SurveyDrain(scene.view, "m2").movable, IsEmpty());
}

TEST(Drain, NeverTakesAServicesLastReplicaAway) {
  for (const int replicas : {1, kGlobal}) {
    Scene scene(2);
    scene.Run(MakeSpec({.replicas = replicas, .machines = {"m1"}}), {"m1"});
    EXPECT_THAT(
        scene.Moves(maintenance::SurveyDrain(scene.view, "m1").relocations.at("shop").at(0)),
        HasSubstr(replicas == 1 ? "fits on no machine" : "no replica on any other"));
  }
}

TEST(Drain, AVolumeGoesWhereAllItsUsersCanRun) {
  Scene scene(6);
  scene.Run(With(With(MakeSpec({"db"}), Mount::TYPE_VOLUME, "data"), Mount::TYPE_VOLUME, "logs"),
            {"m1"});
  scene.Run(With(MakeSpec({.name = "shipper", .machines = {"m1", "m3", "m4", "m5", "m6"}}),
                 Mount::TYPE_VOLUME, "logs"),
            {"m1"});
  scene.Run(MakeSpec({}), {"m5"});
  scene.AddVolumeLocation("data", "m1");
  scene.Machine("m3").mutable_cordon();
  scene.Machine("m4").set_spot(true);
  EXPECT_THAT(maintenance::CandidateMachinesFor(scene.view, scene.Observed(), "data", "m1"),
              ElementsAre("m6", "m5", "m4"));
}

TEST(Rebalance, LeavesWhatWouldBeDownOrHasData) {
  Scene scene(3);
  scene.Run(StoppingFirst(MakeSpec({"queue", 2})), {"m1", "m1"});
  scene.Run(With(MakeSpec({"db", 2}), Mount::TYPE_VOLUME, "data"), {"m1", "m1"});
  scene.Run(MakeSpec({.name = "pinned", .replicas = 2, .machines = {"m1"}}), {"m1", "m1"});
  EXPECT_THAT(maintenance::ProposeRebalance(scene.view, scene.Observed(), "").deployments(),
              IsEmpty());
  scene.Run(MakeSpec({"web", 2}), {"m1", "m1"});
  scene.Machine("m2").mutable_cordon();
  EXPECT_EQ(
      scene.Moves(maintenance::ProposeRebalance(scene.view, scene.Observed(), "").deployments(0)),
      "~web/1 m3");
}

TEST(Rebalance, KeepsAServiceSpreadOverItsLabel) {
  Scene scene(3);
  for (const char* name : {"m1", "m2", "m3"})
    (*scene.Machine(name).mutable_labels())["zone"] = std::string(name) == "m1" ? "a" : "b";
  v1::ServiceSpec spec = MakeSpec({"web", 4});
  spec.mutable_placement()->add_spread("zone");
  scene.Run(spec, {"m1", "m1", "m2", "m2"});
  EXPECT_EQ(
      scene.Moves(maintenance::ProposeRebalance(scene.view, scene.Observed(), "").deployments(0)),
      "~web/3 m3");
}

TEST(Rebalance, EvensOutAnyClusterAndThenProposesNothing) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int machines = 2 + static_cast<int>(random() % 4);
    Scene scene(machines);
    for (unsigned n = 0; n <= random() % 6; ++n) {
      Lines places(1 + random() % 6);
      for (std::string& place : places)
        place = absl::StrCat("m", 1 + random() % (1 + random() % machines));
      scene.Run(MakeSpec({absl::StrCat("s", n), static_cast<int>(places.size())}), places);
    }
    const v1::RebalanceResponse proposal =
        maintenance::ProposeRebalance(scene.view, scene.Observed(), "");
    for (const v1::Deployment& deployment : proposal.deployments()) {
      EXPECT_THAT(scene.Moves(deployment), ::testing::StartsWith("~"));
      for (const auto& [name, target] : deployment.relocation().replicas())
        scene.view.replicas.rows.at(name).value.set_machine_id(target);
    }
    const auto [least, most] =
        std::ranges::minmax(proposal.machines(), {}, &v1::RebalanceResponse::Load::after);
    EXPECT_LE(most.after() - least.after(), 1);
    EXPECT_THAT(maintenance::ProposeRebalance(scene.view, scene.Observed(), "").deployments(),
                IsEmpty());
  }
}

TEST(Settings, ACordonKeepsItsReasonAndItsStage) {
  const FakeCluster cluster(2);
  ASSERT_OK(maintenance::Cordon(*cluster.mirror, "m2", "new disk", v1::Cordon::STAGE_DRAINED));
  ASSERT_OK_AND_ASSIGN(v1::Machine machine,
                       maintenance::Cordon(*cluster.mirror, "m2", "", v1::Cordon::STAGE_CORDONED));
  EXPECT_EQ(machine.cordon().reason(), "new disk");
  EXPECT_EQ(machine.cordon().stage(), v1::Cordon::STAGE_DRAINED);
  for (const std::string& reason : {std::string("two\nlines"), std::string(501, 'x')}) {
    EXPECT_THAT(maintenance::Cordon(*cluster.mirror, "m1", reason, v1::Cordon::STAGE_CORDONED),
                StatusIs(Code::kInvalidArgument, "one line"));
  }
  ASSERT_OK_AND_ASSIGN(machine, maintenance::Uncordon(*cluster.mirror, "m2"));
  EXPECT_FALSE(machine.has_cordon());
}

TEST(Settings, ThePolicyChangesAFieldAtATimeWithinItsLimits) {
  const FakeCluster cluster(1);
  v1::Policy changes;
  for (const absl::Duration grace : {absl::Milliseconds(1500), absl::Seconds(5)}) {
    *changes.mutable_repair_grace() = ToProto(grace);
    ASSERT_OK_AND_ASSIGN(const v1::Policy policy, maintenance::SetPolicy(*cluster.mirror, changes));
    EXPECT_EQ(FromProto(policy.repair_grace()), grace);
    EXPECT_EQ(policy.revisions_kept(), 10);
  }
  changes.set_revisions_kept(0);
  EXPECT_THAT(maintenance::SetPolicy(*cluster.mirror, changes),
              StatusIs(Code::kInvalidArgument, "from 1 to"));
}

}  // namespace
}  // namespace uc::testing
