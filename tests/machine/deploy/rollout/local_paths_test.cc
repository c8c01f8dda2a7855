#include "machine/deploy/rollout/local_paths.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/cluster/store/shipped_files.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

// The project has the folder ./a, which contains ./a/b. Their own volumes are "va" and "vb".
class LocalPathsTest : public ::testing::Test {
 protected:
  static v1::ServiceSpec Mounting(const std::string& name, const std::string& content = "1") {
    v1::ServiceSpec spec;
    spec.set_name(name);
    v1::Mount& mount = *spec.mutable_container()->add_mounts();
    mount.set_type(v1::Mount::TYPE_VOLUME);
    mount.set_source("v" + name);
    mount.set_target("/" + name);
    mount.mutable_files()->set_path(name == "a" ? "./a" : "./a/b");
    mount.mutable_files()->set_archive(content);
    mount.mutable_files()->set_digest(content);
    v1::LocalPath& local = *mount.mutable_local();
    local.set_path(mount.files().path());
    local.set_volume(mount.source());
    if (name == "b") {
      local.add_parents()->set_volume("va");
      local.mutable_parents(0)->set_subpath("b");
    }
    return spec;
  }

  // Commits the spec as the first release stored it, with no `local` in its mount.
  void CommitWithoutLocal(v1::ServiceSpec spec) {
    spec.mutable_container()->mutable_mounts(0)->clear_local();
    view_.specs.rows[store::keys::SpecId("shop", 1, spec.name())].value = spec;
    view_.volume_locations.rows[store::keys::VolumeLocationId("v" + spec.name(), "id-m1")];
    v1::ProjectRecord& head = view_.projects.rows["shop"].value;
    head.set_revision(1);
    (*head.mutable_services())[spec.name()] = 1;
  }

  // Resolves the specs, and returns each mount as VOLUME[/SUBPATH]:TARGET, with a star if the mount
  // has been edited.
  std::string Resolve(const std::vector<v1::ServiceSpec>& specs) const {
    v1::Deployment deployment;
    deployment.set_project("shop");
    deployment.mutable_services()->Add(specs.begin(), specs.end());
    rollout::ResolveLocalPaths(view_, deployment);
    std::vector<std::string> mounts;
    for (const v1::ServiceSpec& spec : deployment.services()) {
      for (const v1::Mount& mount : spec.container().mounts()) {
        mounts.push_back(
            absl::StrCat(store::JoinRelativePaths(mount.source(), mount.local().subpath()), ":",
                         mount.target(), mount.local().edited_digest().empty() ? "" : "*"));
      }
    }
    return absl::StrJoin(mounts, " ");
  }

  store::ClusterView view_;
};

TEST_F(LocalPathsTest, ANewPathLivesInTheVolumeOfTheFolderAroundIt) {
  EXPECT_EQ(Resolve({Mounting("a"), Mounting("b")}), "va:/a va/b:/b");
  EXPECT_EQ(Resolve({Mounting("b")}), "vb:/b");
  CommitWithoutLocal(Mounting("a"));
  EXPECT_EQ(Resolve({Mounting("b")}), "va/b:/b");
}

TEST_F(LocalPathsTest, APathThatHasAVolumeKeepsItAndShowsInTheFolderAroundIt) {
  CommitWithoutLocal(Mounting("b"));
  EXPECT_EQ(Resolve({Mounting("a"), Mounting("b")}), "va:/a vb:/a/b vb:/b");
  EXPECT_EQ(Resolve({Mounting("a")}), "va:/a vb:/a/b");
  view_.volume_locations.rows.clear();
  EXPECT_EQ(Resolve({Mounting("a"), Mounting("b")}), "va:/a va/b:/b");
}

TEST_F(LocalPathsTest, OnlyAChangeSinceTheLastDeployIsAnEdit) {
  CommitWithoutLocal(Mounting("a"));
  EXPECT_EQ(Resolve({Mounting("a")}), "va:/a");
  EXPECT_EQ(Resolve({Mounting("a", "2")}), "va:/a*");
  v1::ServiceSpec missing = Mounting("a");
  missing.mutable_container()->mutable_mounts(0)->clear_files();
  EXPECT_EQ(Resolve({missing}), "va:/a");
}

TEST_F(LocalPathsTest, TheLastFilesOfAVolumeOutliveTheirRevision) {
  CommitWithoutLocal(Mounting("a"));
  const std::string id = store::keys::SpecId("shop", 1, "a");
  EXPECT_THAT(store::SpecsOfShippedFiles(view_, "shop", {}), ::testing::ElementsAre(id));
  view_.volume_locations.rows.clear();
  EXPECT_THAT(store::SpecsOfShippedFiles(view_, "shop", {}), ::testing::IsEmpty());
}

}  // namespace
}  // namespace uc::testing
