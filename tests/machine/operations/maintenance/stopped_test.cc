// Tests that only a user's own change starts a service that is stopped.
#include "machine/deploy/plan/later_stages.h"
#include "machine/operations/maintenance/drain_survey.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/machine/operations/maintenance/scene.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int kLongAfter = 100'000;

// web is stopped on m1 and m2, of three machines.
struct StoppedScene : Scene {
  explicit StoppedScene(const v1::ServiceSpec& spec = MakeSpec({.replicas = 2})) : Scene(3) {
    Run(spec, {"m1", "m2"});
    Set(1, /*stopped=*/true);
    Set(2, /*stopped=*/true);
  }

  void Set(int slot, bool stopped) {
    v1::ReplicaStatus& status = StatusOf(absl::StrCat("shop.web.", slot, ".r1"));
    status.set_state(stopped ? v1::ReplicaStatus::STATE_STOPPED : v1::ReplicaStatus::STATE_RUNNING);
    status.set_suspended(stopped);
  }

  // Plans the deployment, after replacing `restore` with the committed specs.
  v1::Plan Plan(v1::Deployment deployment) const {
    for (const std::string& name : deployment.restore())
      *deployment.add_services() = view.specs.Get(store::keys::SpecId("shop", 1, name));
    deployment.mutable_stay_stopped()->Swap(deployment.mutable_restore());
    return plan::MakePlan(deployment, Observed()).value();
  }
};

// Returns "runs" or "stopped" for each replica that the steps start, and "watched" for each check
// of a replica.
template <typename Steps>
Lines Launches(const Steps& steps) {
  Lines lines;
  for (const v1::Step& step : steps) {
    if (step.kind() == v1::Step::KIND_START)
      lines.push_back(step.replica().suspended() ? "stopped" : "runs");
    if (step.kind() == v1::Step::KIND_MONITOR || step.kind() == v1::Step::KIND_CHECK)
      lines.push_back("watched");
  }
  return lines;
}

TEST(Stopped, ADeployStartsItAndSaysSo) {
  const v1::Plan plan = StoppedScene().Plan(MakeDeployment({{.replicas = 2}}));
  EXPECT_THAT(Launches(plan.steps()), ElementsAre("runs", "watched", "runs", "watched"));
  ASSERT_EQ(plan.notices_size(), 1);
  EXPECT_THAT(plan.notices(0).message(), HasSubstr("starts it again"));
}

TEST(Stopped, ItIsNotRepairedUntilTheMachinesThatAreUpRunIt) {
  StoppedScene scene;
  scene.view.live.rows.erase("m2");
  // m2 missed the stop.
  scene.Set(2, /*stopped=*/false);
  scene.RepairAt(0);
  EXPECT_EQ(scene.RepairAt(kLongAfter), "none");

  scene.Set(1, /*stopped=*/false);
  // m2 missed the start.
  scene.Set(2, /*stopped=*/true);
  EXPECT_EQ(scene.RepairAt(2 * kLongAfter), "~web/2 m3");
  EXPECT_THAT(Launches(scene.Plan(*scene.decision.repair).steps()), ElementsAre("runs", "watched"));
}

TEST(Stopped, AGlobalServiceGetsNoReplicaOnANewMachine) {
  StoppedScene scene(MakeSpec({.replicas = kGlobal}));
  EXPECT_EQ(scene.RepairAt(0), "none");
  scene.Set(1, /*stopped=*/false);
  EXPECT_EQ(scene.RepairAt(1), "+web/3 m3");
}

TEST(Stopped, ADrainAndARestorationMoveItStopped) {
  StoppedScene scene;
  const v1::Deployment drain =
      maintenance::SurveyDrain(scene.view, "m2").relocations.at("shop").at(0);
  EXPECT_THAT(Launches(scene.Plan(drain).steps()), ElementsAre("stopped"));

  v1::Deployment restoration = MakeDeployment({});
  restoration.add_restore("web");
  EXPECT_EQ(scene.Plan(restoration).steps_size(), 0);
  scene.Machine("m2").set_membership(v1::Machine::MEMBERSHIP_EVICTED);
  scene.view.live.rows.erase("m2");
  EXPECT_THAT(Launches(scene.Plan(restoration).steps()), ElementsAre("stopped"));
}

TEST(Stopped, TheUndoOfADeployLeavesItStopped) {
  StoppedScene scene;
  scene.view.replicas.rows.at("shop.web.1.r1").value.set_phase(v1::Replica::PHASE_DRAINING);
  const v1::ServiceSpec broken = MakeSpec({.replicas = 2, .version = 2});
  plan::RolloutContext context = {.project = "shop", .revision = 2};
  context.specs["web"] = &broken;
  EXPECT_THAT(Launches(plan::PlanUndo(context, scene.Observed()).steps), ElementsAre("stopped"));
}

}  // namespace
}  // namespace uc::testing
