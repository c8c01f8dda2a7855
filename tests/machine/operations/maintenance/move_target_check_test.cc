#include "machine/operations/maintenance/move_target_check.h"

#include "machine/operations/maintenance/drain_survey.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/specs.h"
#include "tests/machine/operations/maintenance/scene.h"

namespace uc::testing {
namespace {

v1::ServiceSpec OnVolume(v1::ServiceSpec spec) {
  v1::Mount& mount = *spec.mutable_container()->add_mounts();
  mount.set_type(v1::Mount::TYPE_VOLUME);
  mount.set_source("data");
  mount.set_target("/data");
  return spec;
}

// Plans the move of `db`, with its volume, from m1 to m2. m2 has 1 GiB of memory, and its port 9000
// is in use.
absl::StatusOr<std::vector<v1::Plan>> PlanMoveOf(const v1::ServiceSpec& db, bool cordoned = false) {
  Scene scene(2);
  if (cordoned) scene.Machine("m2").mutable_cordon();
  scene.Machine("m2").set_platform("linux/arm64");
  scene.Run(OnVolume(db), {"m1"});
  scene.Run(MakeSpec({.name = "proxy", .ports = {"9000:80/tcp@host"}}), {"m2"});
  scene.AddVolumeLocation("data", "m1");
  rollout::ClusterSnapshot snapshot = scene.TakeSnapshot();
  snapshot.replies["m2"].mutable_payload()->mutable_inspect_replicas()->set_memory_bytes(1 << 30);
  return maintenance::PlanAfterMove(scene.view, {{"shop", snapshot}},
                                    {"m1", "m2", {"data"}, {{"shop", {"db"}}}});
}

TEST(PlanAfterMove, StartsTheServiceOnTheTargetWhateverMachinesItNames) {
  for (const v1::ServiceSpec& db :
       {MakeSpec({"db"}), MakeSpec({.name = "db", .machines = {"m1"}})}) {
    ASSERT_OK_AND_ASSIGN(const std::vector<v1::Plan> plans, PlanMoveOf(db));
    EXPECT_EQ(plans.at(0).services(0).replica_changes(0).machine(), "m2");
  }
}

TEST(PlanAfterMove, RefusesWhatADeployThereWouldRefuse) {
  v1::ServiceSpec hungry = MakeSpec({"db"});
  hungry.mutable_container()->mutable_resources()->set_reserved_memory_bytes(int64_t{2} << 30);
  v1::ServiceSpec foreign = MakeSpec({"db"});
  foreign.mutable_placement()->add_platforms("linux/amd64");
  for (const auto& [db, reason] :
       {std::pair(hungry, "memory"), std::pair(foreign, "linux/arm64"),
        std::pair(MakeSpec({.name = "db", .ports = {"9000:80/tcp@host"}}), "port 9000")}) {
    EXPECT_THAT(PlanMoveOf(db).status(), StatusIs(absl::StatusCode::kFailedPrecondition, reason));
  }
  EXPECT_THAT(PlanMoveOf(MakeSpec({"db"}), /*cordoned=*/true).status(),
              StatusIs(absl::StatusCode::kFailedPrecondition, "uc machine uncordon m2"));
}

TEST(DownOnShutdown, NamesTheServicesThatServeNowhereElse) {
  Scene scene(3);
  scene.view.live.rows.erase("m3");
  v1::DrainReport report;
  for (const auto& [name, machines] : std::map<std::string, Lines>{{"alone", {"m1"}},
                                                                   {"spread", {"m1", "m2"}},
                                                                   {"bereft", {"m1", "m3"}},
                                                                   {"stopped", {"m1"}}}) {
    scene.Run(MakeSpec({name}), machines);
    v1::DrainReport::Entry& entry = *report.add_left();
    entry.set_project("shop");
    entry.set_service(name);
  }
  scene.StatusOf("shop.stopped.1.r1").set_suspended(true);
  scene.Run(MakeSpec({"moving"}), {"m1"});
  EXPECT_THAT(maintenance::DownOnShutdown(scene.view, "m1", report),
              ::testing::ElementsAre("alone.shop", "bereft.shop"));
}

}  // namespace
}  // namespace uc::testing
