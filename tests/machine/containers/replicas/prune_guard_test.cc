#include "machine/containers/replicas/prune_guard.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(DeployedVolumes, AreThoseOfCommittedServicesAndOfThisMachinesReplicas) {
  store::ClusterView view;
  const auto keep_spec = [&](uint64_t revision, const std::string& volume) {
    v1::ServiceSpec& spec = view.specs.rows[store::keys::SpecId("shop", revision, "db")].value;
    v1::Mount& mount = *spec.mutable_container()->add_mounts();
    mount.set_type(v1::Mount::TYPE_VOLUME);
    mount.set_source(volume);
  };
  keep_spec(1, "dropped");
  keep_spec(2, "committed");
  keep_spec(3, "coming");
  (*view.projects.rows["shop"].value.mutable_services())["db"] = 2;
  v1::Replica& replica = view.replicas.rows["shop.db.1.r3"].value;
  replica.set_project("shop");
  replica.set_service("db");
  replica.set_revision(3);
  replica.set_machine_id("m1");

  const replicas::DeployedVolumes volumes = replicas::DeployedVolumes::In(view, "m1");
  for (const char* name : {"committed", "coming", "shop.db.7.cache-0a1b2c3d"})
    EXPECT_TRUE(volumes.Contains(name)) << name;
  for (const char* name :
       {"dropped", "shop.db.", "shop.db.old", "shop.db.7.cache-0a1b2c3d.moved-20270102-a991c6",
        "shop.web.1.cache-0a1b2c3d"})
    EXPECT_FALSE(volumes.Contains(name)) << name;
  EXPECT_FALSE(replicas::DeployedVolumes::In(view, "m2").Contains("coming"));
}

}  // namespace
}  // namespace uc::testing
