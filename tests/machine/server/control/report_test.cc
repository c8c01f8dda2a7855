#include "machine/server/control/report.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(MakeReport, ListsOnlyOpenRollouts) {
  store::ClusterView view;
  const auto add = [&](uint64_t revision, const std::string& service, v1::Outcome::Result result) {
    v1::RolloutRecord& rollout =
        view.rollouts.rows[store::keys::RevisionId("shop", revision)].value;
    rollout.set_project("shop");
    rollout.set_revision(revision);
    rollout.add_services(service);
    rollout.mutable_outcome()->set_result(result);
    rollout.set_finished(result != v1::Outcome::RESULT_UNSPECIFIED);
  };
  add(1, "web", v1::Outcome::RESULT_PAUSED);
  add(2, "db", v1::Outcome::RESULT_PAUSED);
  add(3, "web", v1::Outcome::RESULT_COMMITTED);
  add(4, "web", v1::Outcome::RESULT_UNSPECIFIED);
  const v1::ClusterReport report = control::MakeReport(view, {}, {});
  std::vector<uint64_t> revisions;
  for (const v1::RolloutInfo& rollout : report.rollouts()) revisions.push_back(rollout.revision());
  EXPECT_THAT(revisions, ::testing::ElementsAre(2, 4));
}

TEST(SnapshotFromStore, BelievesOnlyLiveMachines) {
  store::ClusterView view;
  view.live.rows["m1"];
  view.statuses.rows["m1/a"].value.set_name("a");
  view.statuses.rows["m2/b"].value.set_name("b");
  EXPECT_THAT(control::SnapshotFromStore(view).statuses,
              ::testing::ElementsAre(::testing::Key("a")));
}

}  // namespace
}  // namespace uc::testing
