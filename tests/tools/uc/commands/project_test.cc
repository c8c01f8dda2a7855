// The commands' side of Compose projects.
#include "tests/tools/uc/cli_fixture.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(Cli, ConfigNeedsAClusterOnlyToPin) {
  input_ = "name: shop\nservices: {web: {image: 'app:1', environment: {V: 1.10}}}";
  EXPECT_EQ(Json("config -f - --format json --resolve-image-digests")["services"]["web"]["image"],
            "app:1@" + app_digest_);
  daemon_.Stop();
  EXPECT_EQ(Uc("config -f -"), 0);
  EXPECT_THAT(out_, HasSubstr("    environment:\n      V: \"1.1\"\n"));
  EXPECT_THAT(err_, HasSubstr("<stdin>:2:51: environment.V: YAML reads this as a number"));
  input_ = "services: {web: {imagee: a}}";
  EXPECT_EQ(Uc("config -f -"), 1);
  EXPECT_THAT(out_, IsEmpty());
}

TEST_F(Cli, ServicesThatAreNotNamedOrInAnInactiveProfileAreNoOrphans) {
  folder_.Write("compose.yaml",
                "name: shop\nservices:\n  web: {image: 'app:1'}\n  worker: {image: 'app:1'}\n"
                "  debug: {image: 'app:1', profiles: [debug]}\n");
  ASSERT_EQ(Uc("deploy -y --remove-orphans web"), 0) << err_;
  EXPECT_THAT(Deployed().spared(), ElementsAre("debug", "worker"));
  EXPECT_TRUE(Deployed().remove_orphans());
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  EXPECT_THAT(Deployed().spared(), ElementsAre("debug"));
  EXPECT_FALSE(Deployed().remove_orphans());
}

TEST_F(Cli, ADeployDoesNotRepeatAWarningThatConfigStillGives) {
  folder_.Write("compose.yaml", "name: shop\nservices: {web: {image: 'app:1', cpu_count: 2}}");
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  EXPECT_THAT(err_, HasSubstr("cpu_count is ignored"));
  ASSERT_EQ(Uc("deploy -y"), 0) << err_;
  EXPECT_EQ(err_, "");
  ASSERT_EQ(Uc("config"), 0) << err_;
  EXPECT_THAT(err_, HasSubstr("cpu_count is ignored"));
  daemon_.Stop();
  EXPECT_EQ(Uc("deploy -y"), 1);
  EXPECT_THAT(err_, HasSubstr("cpu_count is ignored"));
}

TEST_F(Cli, ShowValuesRevealsVariablesInPlansAndDiffs) {
  ASSERT_EQ(Uc("run -y --show-values -n web -e LEVEL=info app:1"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("+ environment.LEVEL: info\n"));
  ASSERT_EQ(Uc("service update web -e LEVEL=debug -y --show-values"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("environment.LEVEL: info → debug\n"));
  for (const std::string command : {"diff 1 2", "rollback --dry-run"}) {
    ASSERT_EQ(Uc(command + " --show-values"), 0) << err_;
    EXPECT_THAT(out_, HasSubstr("debug"));
    ASSERT_EQ(Uc(command), 0) << err_;
    EXPECT_THAT(out_, HasSubstr("environment.LEVEL: (hidden) → (hidden)\n"));
  }
}

TEST_F(Cli, RunTakesVolumesAndASnippet) {
  folder_.Write("Caddyfile", "a.example.com {\r\n}\r\n");
  // The cluster in memory cannot check a snippet.
  daemon_.Once("MakePlan", Reply::Of());
  ASSERT_EQ(Uc("run -y -v data:/a:ro,volume-nocopy -v /srv:/b -v /c --caddyfile Caddyfile app:1"),
            0)
      << err_;
  const v1::ServiceSpec& spec = Planned().services(0);
  EXPECT_EQ(spec.caddyfile(), "a.example.com {\n}");
  std::vector<std::string> mounts;
  for (const v1::Mount& mount : spec.container().mounts())
    mounts.push_back(mount.ShortDebugString());
  EXPECT_THAT(
      mounts,
      ElementsAre(
          R"(type: TYPE_VOLUME source: "data" target: "/a" read_only: true volume { no_copy: true })",
          R"(type: TYPE_BIND source: "/srv" target: "/b" bind { create_host_path: true })",
          R"(type: TYPE_VOLUME target: "/c")"));
}

}  // namespace
}  // namespace uc::cli
