#include "machine/deploy/plan/file_fetches.h"

#include "machine/deploy/plan/plan.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/deploy/plan/fakes/model.h"
#include "tests/machine/deploy/plan/fakes/specs.h"

namespace uc::testing {
namespace {

v1::Mount& AddBlobMount(v1::ServiceSpec& spec, v1::Mount::Type type) {
  v1::Mount& mount = *spec.mutable_container()->add_mounts();
  mount.set_type(type);
  mount.set_target("/app");
  mount.mutable_files()->set_path("./app");
  mount.mutable_files()->set_digest("content");
  mount.mutable_files()->mutable_archive_blob()->set_digest("tar");
  return mount;
}

TEST(FileFetchesTest, EachMachineGetsAPathOnceAndBeforeAnythingChanges) {
  Model model(2);
  v1::Deployment deployment =
      MakeDeployment({{.name = "web", .replicas = 4}, {.name = "worker", .replicas = 2}});
  for (v1::ServiceSpec& spec : *deployment.mutable_services())
    AddBlobMount(spec, v1::Mount::TYPE_FILES);
  ASSERT_OK_AND_ASSIGN(const v1::Plan plan, plan::MakePlan(deployment, model.Observe()));
  std::multiset<std::string> fetched;
  std::mt19937 random(1);
  model.Apply(deployment, plan, random, [&](const v1::Step& step) {
    if (step.kind() == v1::Step::KIND_FETCH_FILES) fetched.insert(step.machine());
    if (step.kind() == v1::Step::KIND_START) {
      EXPECT_THAT(fetched, ::testing::ElementsAre("m1", "m2"));
    }
    return true;
  });

  // The same files, shipped inline, are no change.
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    v1::ProjectFiles& files = *spec.mutable_container()->mutable_mounts(0)->mutable_files();
    files.clear_archive_blob();
    files.set_archive("packed");
  }
  EXPECT_EQ(plan::MakePlan(deployment, model.Observe()).value().steps_size(), 0);
}

TEST(FileFetchesTest, AVolumeNeedsItsFilesOnlyToBeMadeOrEdited) {
  v1::ServiceSpec previous;
  AddBlobMount(previous, v1::Mount::TYPE_VOLUME).set_source("shop_app");
  v1::ServiceSpec spec = previous;
  plan::ClusterState observed;
  observed.volumes["shop_app"]["id-m1"] = "m1";
  const plan::DesiredService service = {.spec = &spec, .previous = &previous};
  EXPECT_EQ(plan::FilesToFetch(service, "id-m1", observed).size(), 0);
  EXPECT_EQ(plan::FilesToFetch(service, "id-m2", observed).size(), 1);
  spec.mutable_container()->mutable_mounts(0)->mutable_local()->set_edited_digest("new");
  EXPECT_EQ(plan::FilesToFetch(service, "id-m1", observed).size(), 1);
}

}  // namespace
}  // namespace uc::testing
