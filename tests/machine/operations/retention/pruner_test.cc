#include "machine/operations/retention/pruner.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/archive/image_archive.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/images/lookup.h"
#include "machine/deploy/pushes/pushes.h"
#include "machine/host/docker/errors.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Images are told apart by one hex digit.
std::string DigestNamed(char digit) { return "sha256:" + std::string(64, digit); }
std::string PinNamed(char digit) { return "app:1@" + DigestNamed(digit); }

class PrunerTest : public ::testing::Test {
 protected:
  PrunerTest() {
    SetPolicy(1, /*auto_prune=*/false);
    Boot();
  }

  void Boot(const std::string& epoch = FakeCluster::kEpoch) {
    pruner_.emplace(
        engine_, *database_, *cluster_.mirror,
        retention::Pruner::Options{"id-m1", epoch, folder_.path(), absl::Milliseconds(8)});
  }

  images::ImageHost Host() {
    return {engine_,        peers_, *cluster_.mirror, pruner_->image_records(), "linux/amd64",
            folder_.path(), "m1"};
  }

  void SetPolicy(uint32_t revisions, bool auto_prune) {
    v1::ClusterSettings settings = cluster_.View().settings.Get("");
    settings.mutable_policy()->set_revisions_kept(revisions);
    settings.mutable_policy()->set_auto_prune(auto_prune);
    cluster_.Put(store::keys::kSettings, settings);
  }

  void PutSpec(uint64_t revision, char image) {
    v1::ServiceSpec spec;
    spec.mutable_container()->set_image(PinNamed(image));
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", revision, "web"), spec);
  }

  // Rolls out the image. The image '\0' removes the service, and an unspecified result leaves the
  // rollout open.
  void RollOut(char image, v1::Outcome::Result result = v1::Outcome::RESULT_COMMITTED) {
    v1::RolloutRecord rollout;
    rollout.set_project("shop");
    rollout.set_revision(++revision_);
    rollout.add_services("web");
    rollout.mutable_target()->set_revision(revision_);
    const store::Key key = store::keys::kRollouts + store::keys::RevisionId("shop", revision_);
    if (image != '\0') {
      (*rollout.mutable_target()->mutable_services())["web"] = revision_;
      PutSpec(revision_, image);
      cluster_.Put(key, rollout);
      engine_.AddToRegistry(DigestNamed(image));
      v1::MachineCommand::FetchImage command;
      command.set_image(PinNamed(image));
      ASSERT_OK(images::FetchImage(Host(), command, Cancellation::Never()));
    }
    rollout.mutable_outcome()->set_result(result);
    rollout.set_finished(result != v1::Outcome::RESULT_UNSPECIFIED);
    store::Transaction end = {.puts = {cluster_.codec.Put(key, rollout)}};
    if (result == v1::Outcome::RESULT_COMMITTED)
      end.puts.push_back(cluster_.codec.Put(store::keys::kProjects + "shop", rollout.target()));
    ASSERT_OK(cluster_.mirror->Commit(end));
  }

  void Push(char image) {
    v1::PushRequest first;
    first.set_digest(DigestNamed(image));
    first.set_name(absl::StrCat("built:", std::string(1, image)));
    ASSERT_OK(pushes::ReceivePush(Host(), first, [&] { return DigestNamed(image); }));
  }

  void AgePush(char image, absl::Duration age) {
    pruner_->image_records().Edit(DigestNamed(image), [&](v1::LocalImageRecord& record) {
      *record.mutable_pushed_at() = ToProto(absl::Now() - age);
    });
  }

  bool Holds(char image) { return images::FindImage(engine_, PinNamed(image)).ok(); }

  v1::PlanPruneResponse Plan(bool all = false) {
    v1::PlanPruneRequest request;
    request.set_all(all);
    return pruner_->PlanPrune(request).value();
  }

  // Returns the images that a prune would remove, each as its name's last digit and the reason.
  std::vector<std::string> Planned(bool all = false) {
    std::vector<std::string> lines;
    const v1::PlanPruneResponse plan = Plan(all);
    for (const v1::SpareImage& image : plan.images())
      lines.push_back(
          absl::StrCat(image.name().substr(image.name().size() - 1), " ", image.reason()));
    std::ranges::sort(lines);
    return lines;
  }

  v1::PruneResponse Apply(const v1::PlanPruneResponse& plan) {
    v1::PruneRequest request;
    for (const v1::SpareImage& image : plan.images())
      (*request.mutable_images())["id-m1"].add_values(image.id());
    return pruner_->Prune(request).value();
  }

  ScratchFolder folder_;
  FakeCluster cluster_{1};
  FakeEngine engine_;
  FakePeers peers_;
  std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  uint64_t revision_ = 0;
  std::optional<retention::Pruner> pruner_;
};

TEST_F(PrunerTest, RemovesTheImagesOfDroppedRevisionsByItself) {
  SetPolicy(2, /*auto_prune=*/true);
  for (const char image : {'a', 'b', 'c'}) RollOut(image);
  EXPECT_TRUE(Eventually([&] { return !Holds('a'); }));
  EXPECT_TRUE(Holds('b') && Holds('c'));
  SetPolicy(1, /*auto_prune=*/true);
  EXPECT_TRUE(Eventually([&] { return !Holds('b'); }));
  EXPECT_TRUE(Holds('c'));
}

TEST_F(PrunerTest, RemovesABuildOnceItsRevisionIsDroppedButNotOneThatAwaitsItsDeploy) {
  Push('a');
  Push('b');
  AgePush('b', absl::Hours(1000));
  RollOut('a');
  Push('c');
  RollOut('c', v1::Outcome::RESULT_ABANDONED);
  RollOut('d');
  SetPolicy(1, /*auto_prune=*/true);
  EXPECT_TRUE(Eventually([&] { return !Holds('a'); }));
  EXPECT_FALSE(engine_.InspectImage("built:a").ok());
  EXPECT_THAT(Planned(/*all=*/true), ElementsAre("b pushed, and never deployed"));
  EXPECT_TRUE(Holds('c'));
}

TEST_F(PrunerTest, KeepsAnOldImageThatIsPushedAgain) {
  RollOut('a');
  RollOut('b');
  EXPECT_THAT(Planned(), ElementsAre("a of no kept revision"));
  ASSERT_OK(images::RetainImage(Host(), PinNamed('a'), images::Purpose::kPush));
  EXPECT_THAT(Planned(/*all=*/true), IsEmpty());
}

TEST_F(PrunerTest, KeepsWhatRolloutsNeed) {
  RollOut('a');
  RollOut('b', v1::Outcome::RESULT_ROLLED_BACK);
  EXPECT_THAT(Planned(), IsEmpty());
  EXPECT_THAT(Planned(/*all=*/true), ElementsAre("b of the failed rollout shop/2"));
  RollOut('c', v1::Outcome::RESULT_PAUSED);
  RollOut('d', v1::Outcome::RESULT_UNSPECIFIED);
  // This spec belongs to a rollout that is being admitted.
  PutSpec(revision_ + 1, 'b');
  EXPECT_THAT(Planned(/*all=*/true), ElementsAre("c of the failed rollout shop/3"));
}

TEST_F(PrunerTest, KeepsAPausedRolloutsImageEvenFromAll) {
  RollOut('a', v1::Outcome::RESULT_PAUSED);
  EXPECT_TRUE(Holds('a'));
  EXPECT_THAT(Planned(/*all=*/true), IsEmpty());
}

TEST_F(PrunerTest, TakesARemovedProjectsImagesOnlyWithAll) {
  SetPolicy(5, /*auto_prune=*/false);
  RollOut('a');
  RollOut('\0');
  EXPECT_THAT(Planned(), IsEmpty());
  EXPECT_EQ(Plan().rollback_bytes(), 1000);
  EXPECT_THAT(Planned(/*all=*/true), ElementsAre("a of revision 1 of the removed project shop"));
}

TEST_F(PrunerTest, LeavesWhatOthersBroughtTaggedOrRun) {
  engine_.AddImage("mine:1", DigestNamed('a'));
  engine_.AddImage(DigestNamed('b'), DigestNamed('b'));
  for (const char image : {'a', 'b', 'c', 'd', 'e', 'f'}) RollOut(image);
  ASSERT_OK(engine_.TagImage(images::FindImage(engine_, PinNamed('c')).value().details.id(),
                             "saved", "1"));
  docker::ContainerConfig container = {.name = "theirs"};
  container.spec.set_image(PinNamed('d'));
  ASSERT_OK(engine_.CreateContainer(container));
  EXPECT_THAT(Planned(/*all=*/true), ElementsAre("e of no kept revision"));

  SetPolicy(1, /*auto_prune=*/true);
  EXPECT_TRUE(Eventually([&] { return !engine_.InspectImage(CopyName(DigestNamed('a'))).ok(); }));
  EXPECT_FALSE(Holds('e'));
  EXPECT_TRUE(Holds('a') && Holds('b') && Holds('c') && Holds('d'));
  ASSERT_OK(engine_.RemoveContainer("theirs"));
  EXPECT_TRUE(Eventually([&] { return !Holds('d'); }));
}

TEST_F(PrunerTest, DoesNotClaimAnImageThatWasThereUnderAnotherName) {
  engine_.AddToRegistry(DigestNamed('a'));
  ASSERT_OK(engine_.PullImage("other", DigestNamed('a'), {}, Cancellation::Never()));
  RollOut('a');
  RollOut('b');
  EXPECT_THAT(Planned(/*all=*/true), IsEmpty());
}

TEST_F(PrunerTest, DoesOnlyWhatWasPlannedAndIsStillSafe) {
  for (const char image : {'a', 'b', 'c'}) RollOut(image);
  const v1::PlanPruneResponse plan = Plan();
  RollOut('b');
  const v1::PruneResponse result = Apply(plan);
  EXPECT_THAT(result.kept(), ElementsAre(::testing::Pair(::testing::_, "a service needs it")));
  EXPECT_THAT(result.failed(), IsEmpty());
  EXPECT_FALSE(Holds('a'));
  EXPECT_TRUE(Holds('b') && Holds('c'));
  EXPECT_THAT(Apply(plan).failed(), IsEmpty());
}

TEST_F(PrunerTest, KeepsAnImageWhileAnotherBuildsOnIt) {
  RollOut('a');
  RollOut('b');
  const std::string id = Plan().images(0).id();
  pruner_->image_records().Protect(id);
  EXPECT_THAT(Planned(), IsEmpty());
  pruner_->image_records().Unprotect(id);
  EXPECT_THAT(Planned(), ElementsAre("a of no kept revision"));
}

TEST_F(PrunerTest, RemembersAcrossARestartAndDoubtsAMirrorThatIsBehindOrEmpty) {
  for (const char image : {'a', 'b', 'c'}) RollOut(image);
  Boot();
  EXPECT_THAT(Planned(), ElementsAre("a of no kept revision", "b of no kept revision"));
  pruner_->image_records().Edit(
      images::FindImage(engine_, PinNamed('b')).value().details.id(),
      [](v1::LocalImageRecord& record) { record.set_store_revision(1000); });
  EXPECT_FALSE(Plan().stale());
  cluster_.store.SetOutage(true);
  EXPECT_TRUE(Plan().stale());
  EXPECT_THAT(Planned(), ElementsAre("a of no kept revision"));
  Boot("another epoch");
  EXPECT_THAT(pruner_->PlanPrune({}), StatusIs(absl::StatusCode::kFailedPrecondition, "no copy"));
}

// Returns a disk of 1 GB, whose reserve is 50 MB.
images::DiskSpace SpaceWith(const std::atomic<int64_t>& free_bytes) {
  return {"m2", [&free_bytes] {
            v1::Disk disk;
            disk.set_path("/var/lib/docker");
            disk.set_total_bytes(1'000'000'000);
            disk.set_free_bytes(free_bytes);
            disk.set_reserve_bytes(images::ReserveBytesFor(disk.total_bytes()));
            return std::vector{disk};
          }};
}

TEST(DiskSpace, RefusesBeforeATransferWithTheFigures) {
  std::atomic<int64_t> free_bytes = 60'000'000;
  const images::DiskSpace space = SpaceWith(free_bytes);
  bool ran = false;
  const auto transfer = [&](const Cancellation&) {
    ran = true;
    return absl::OkStatus();
  };
  EXPECT_EQ(
      space.RunTransfer(10'000'001, transfer, Cancellation::Never()),
      absl::ResourceExhaustedError(
          "not enough disk space: m2 has 60.0 MB free of 1.0 GB in /var/lib/docker, and needs "
          "10.0 MB for the image with 50.0 MB to spare. To make room: uc prune -m m2"));
  EXPECT_FALSE(ran);
  EXPECT_OK(space.RunTransfer(10'000'000, transfer, Cancellation::Never()));
  EXPECT_TRUE(ran);
  free_bytes = 49'000'000;
  EXPECT_THAT(space.Require(0),
              StatusIs(absl::StatusCode::kResourceExhausted, "less than 50.0 MB"));
}

TEST(DiskSpace, GivesUpATransferThatFillsTheDisk) {
  std::atomic<int64_t> free_bytes = 60'000'000;
  const images::DiskSpace space = SpaceWith(free_bytes);
  const auto ending = [&](const absl::Status& status) {
    return space.RunTransfer(
        0, [&](const Cancellation&) { return status; }, Cancellation::Never());
  };
  EXPECT_EQ(ending(absl::NotFoundError("manifest unknown")),
            absl::NotFoundError("manifest unknown"));
  EXPECT_THAT(ending(docker::EngineError("write x: no space left on device")),
              StatusIs(absl::StatusCode::kResourceExhausted, "uc prune -m m2"));
  const auto flood = [&](const Cancellation& transfer_cancellation) {
    free_bytes = 1'000'000;
    return transfer_cancellation.Sleep(absl::Minutes(1)) ? absl::OkStatus()
                                                         : absl::CancelledError("");
  };
  EXPECT_THAT(space.RunTransfer(0, flood, Cancellation::Never()),
              StatusIs(absl::StatusCode::kResourceExhausted, "m2 has 60.0 MB free"));
}

}  // namespace
}  // namespace uc::testing
