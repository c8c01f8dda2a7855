#include "machine/deploy/pushes/pushes.h"

#include "machine/deploy/revisions/pushed_pins.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {
namespace {

class Pushes : public ::testing::Test {
 protected:
  FakeCluster cluster_{2};
  FakeEngine engine_;
  FakePeers peers_;
  std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  images::ImageRecords image_records_{*database_};
  images::ImageHost host_ = {engine_, peers_, *cluster_.mirror, image_records_, "linux/amd64"};
};

TEST_F(Pushes, APushOutlastsUpdatesButNotARollbackFromTheImageThatItBrought) {
  const std::string old_pin = "app:1@sha256:" + std::string(64, 'a');
  const std::string new_pin = "app:1@sha256:" + std::string(64, 'b');
  // Commits a revision, and returns the pin that a deploy would then get.
  const auto commit = [&](uint64_t revision, const std::string& pin, const std::string& command) {
    v1::ServiceSpec spec;
    spec.mutable_container()->set_image(pin);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", revision, "web"), spec);
    v1::RolloutRecord rollout;
    rollout.set_revision(revision);
    rollout.mutable_outcome()->set_result(v1::Outcome::RESULT_COMMITTED);
    v1::ProjectRecord& project = *rollout.mutable_target();
    (*project.mutable_services())["web"] = revision;
    if (command != "deploy") (*project.mutable_amended())["web"] = command;
    cluster_.Put(store::keys::kRollouts + store::keys::RevisionId("shop", revision), rollout);
    cluster_.Put(store::keys::kProjects + "shop", project);
    v1::ResolveContext context;
    (*context.mutable_pins())["web"] = pin;
    revisions::ApplyPushes(cluster_.View(), "shop", context);
    return context.pins().at("web");
  };
  commit(1, old_pin, "deploy");
  v1::DistributeRequest request;
  request.set_image(new_pin);
  ASSERT_OK(pushes::Distribute(host_, request, Cancellation::Never()));
  EXPECT_EQ(commit(2, old_pin, "scale"), new_pin);
  EXPECT_EQ(commit(3, old_pin, "update"), new_pin);
  commit(4, new_pin, "deploy");
  EXPECT_EQ(commit(5, old_pin, "rollback"), old_pin);
  EXPECT_EQ(commit(6, old_pin, "scale"), old_pin);
}

TEST_F(Pushes, APushReplacesThePinsOfItsTagUntilTheirServicesChange) {
  const std::string old_digest = "@sha256:" + std::string(64, 'a');
  const std::string new_digest = "@sha256:" + std::string(64, 'b');
  const std::map<std::string, std::string> pins = {{"web", "app:1" + old_digest},
                                                   {"beta", "app:2" + old_digest}};
  const auto commit = [&](uint64_t revision) {
    v1::ProjectRecord project;
    for (const auto& [service, pin] : pins) {
      v1::ServiceSpec spec;
      spec.mutable_container()->set_image(pin);
      cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", revision, service), spec);
      (*project.mutable_services())[service] = revision;
    }
    cluster_.Put(store::keys::kProjects + "shop", project);
  };
  const auto pin_of = [&](const std::string& service) {
    v1::ResolveContext context;
    context.mutable_pins()->insert(pins.begin(), pins.end());
    revisions::ApplyPushes(cluster_.View(), "shop", context);
    return context.pins().at(service);
  };
  commit(1);
  v1::DistributeRequest request;
  request.set_image("app:1" + new_digest);
  ASSERT_OK_AND_ASSIGN(const auto response,
                       pushes::Distribute(host_, request, Cancellation::Never()));
  EXPECT_THAT(response.services(), ::testing::ElementsAre("web.shop"));
  EXPECT_EQ(pin_of("web"), "app:1" + new_digest);
  EXPECT_EQ(pin_of("beta"), pins.at("beta"));
  commit(2);
  EXPECT_EQ(pin_of("web"), pins.at("web"));
}

}  // namespace
}  // namespace uc::testing
