#include "machine/containers/images/images.h"

#include "base/archive/image_archive.h"
#include "machine/containers/images/logins.h"
#include "machine/containers/images/transfer.h"
#include "tests/base/archive/fakes/archives.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"

namespace uc::testing {
namespace {

TEST(FetchImage, TakesTheRightSourceAndMovesNoTag) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const std::string id = "sha256:" + std::string(64, 'b');
  struct Case {
    bool in_registry;
    // The id of the image that m2 holds, if any.
    std::string on_peer;
    v1::PullPolicy policy;
    std::string result;
    // Whether m2 has a replica of the image, and so is asked before the registry.
    bool in_use = false;
  };
  const std::vector<Case> cases = {
      {true, id, v1::PULL_POLICY_MISSING, "pulled"},
      {false, id, v1::PULL_POLICY_ALWAYS, "copied from m2"},
      {true, id, v1::PULL_POLICY_NEVER, "copied from m2"},
      {true, digest, v1::PULL_POLICY_MISSING, "pulled"},
      {true, digest, v1::PULL_POLICY_MISSING, "copied from m2", true},
      {true, "", v1::PULL_POLICY_NEVER, "no machine that is up holds it"},
      {false, "", v1::PULL_POLICY_MISSING,
       "the pull failed: manifest unknown; no machine that is up holds it"}};
  const FakeCluster cluster(3);
  const auto database = store::MemoryDatabase();
  images::ImageRecords image_records(*database);
  for (const Case& one : cases) {
    FakeEngine engine;
    FakePeers peers;
    peers.Kill("id-m3");
    if (one.in_registry) engine.AddToRegistry(digest);
    v1::InspectImageResponse held;
    held.set_id(one.on_peer);
    if (!one.on_peer.empty()) peers.GiveImage("id-m2", held);
    v1::MachineCommand::FetchImage command;
    command.set_image("app:1@" + digest);
    command.set_pull_policy(one.policy);
    v1::Replica user;
    user.set_machine_id("id-m2");
    if (one.in_use) user.set_image(command.image());
    cluster.Put(store::keys::kReplicas + "shop.web.1.r1", user);
    const auto fetch = [&] {
      return images::FetchImage({engine, peers, *cluster.mirror, image_records}, command,
                                Cancellation::Never());
    };
    const absl::StatusOr<std::string> result = fetch();
    EXPECT_EQ(result.value_or(std::string(result.status().message())), one.result);
    EXPECT_EQ(engine.InspectImage(CopyName(digest)).ok(), result.ok());
    EXPECT_EQ(fetch().value_or(""), result.ok() ? "already there" : "");
    EXPECT_FALSE(engine.InspectImage("app:1").ok());
  }
}

TEST(FetchImage, TagsAnImageThatIsAlreadyThere) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const FakeCluster cluster(1);
  const auto database = store::MemoryDatabase();
  images::ImageRecords image_records(*database);
  FakeEngine engine;
  FakePeers peers;
  engine.AddImage(digest, digest);
  v1::MachineCommand::FetchImage command;
  command.set_image("app:1@" + digest);
  ASSERT_OK(images::FetchImage({engine, peers, *cluster.mirror, image_records}, command,
                               Cancellation::Never()));
  EXPECT_OK(engine.InspectImage(CopyName(digest)));
}

TEST(FetchImage, WaitsLongerForAHolderOnceTheRegistryHasFailed) {
  class SlowPeers : public FakePeers {
    void SendQuery(const Call& call, const v1::Query& query, Done<v1::Answer> done) override {
      if (call.timeout < absl::Seconds(10)) return done(absl::DeadlineExceededError("slow"));
      FakePeers::SendQuery(call, query, std::move(done));
    }
  } peers;
  const FakeCluster cluster(2);
  const auto database = store::MemoryDatabase();
  images::ImageRecords image_records(*database);
  FakeEngine engine;
  v1::InspectImageResponse held;
  held.set_id("sha256:" + std::string(64, 'b'));
  peers.GiveImage("id-m2", held);
  v1::MachineCommand::FetchImage command;
  command.set_image("app@sha256:" + std::string(64, 'a'));
  EXPECT_EQ(images::FetchImage({engine, peers, *cluster.mirror, image_records}, command,
                               Cancellation::Never())
                .value_or(""),
            "copied from m2");
}

TEST(FetchImage, TakesNoOtherPlatformsPartOfAnIndex) {
  const FakeCluster cluster(2);
  const auto database = store::MemoryDatabase();
  images::ImageRecords image_records(*database);
  FakeEngine engine;
  FakePeers peers;
  v1::InspectImageResponse held;
  held.set_id("sha256:" + std::string(64, 'b'));
  held.set_platform("linux/arm64");
  peers.GiveImage("id-m2", held);
  v1::MachineCommand::FetchImage command;
  command.set_image("app@sha256:" + std::string(64, 'a'));
  EXPECT_THAT(images::FetchImage({engine, peers, *cluster.mirror, image_records, "linux/amd64"},
                                 command, Cancellation::Never()),
              StatusIs(absl::StatusCode::kNotFound, "no machine that is up holds it"));
}

// A fake engine that saves one image with the layers "base" and "old". It records what it is given
// to load, and the passwords of the pulls that it refuses.
class ArchiveEngine : public FakeEngine {
 public:
  absl::StatusOr<docker::EngineInfo> Info() override {
    return docker::EngineInfo{.containerd_store = containerd};
  }

  absl::Status SaveImage(const std::string& /*id*/, const ByteSink& sink) override {
    return sink(SavedImage({"base", "old"}));
  }

  absl::Status LoadImage(const ByteSource& source) override {
    loaded = Drain(source);
    return absl::OkStatus();
  }

  absl::Status PullImage(const std::string& /*name*/, const std::string& /*digest*/,
                         const docker::RegistryLogin& login,
                         const Cancellation& /*cancellation*/) override {
    passwords.push_back(login.password);
    return absl::PermissionDeniedError(login.password.empty() ? "no login" : "expired");
  }

  bool containerd = false;
  std::string loaded;
  std::vector<std::string> passwords;
};

class Images : public ::testing::Test {
 protected:
  ScratchFolder folder_;
  FakeCluster cluster_{2};
  ArchiveEngine engine_;
  FakePeers peers_;
  std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  images::ImageRecords image_records_{*database_};
  images::ImageHost host_ = {engine_,        peers_,        *cluster_.mirror,
                             image_records_, "linux/amd64", folder_.path()};
};

TEST(ImageRecords, AProtectionThatIsNeverEndedLastsAnHour) {
  const auto database = store::MemoryDatabase();
  absl::Time now;
  images::ImageRecords records(*database, [&] { return now; });
  records.Protect("a");
  now += absl::Minutes(59);
  EXPECT_TRUE(records.IsProtected("a"));
  now += absl::Minutes(1);
  EXPECT_FALSE(records.IsProtected("a"));
}

TEST_F(Images, HeldLayersArePutBackOnlyForContainerd) {
  ASSERT_OK_AND_ASSIGN(const ImageArchive next, ReadArchive(SavedImage({"base", "new"})));
  v1::LayerMatch held;
  held.set_count(1);
  held.mutable_image()->set_id("sha256:1");
  engine_.AddImage("app:1", "sha256:1");
  for (const bool containerd : {false, true}) {
    engine_.containerd = containerd;
    TarStream sent = next.TarWithoutLowestLayers(1, "app:2");
    ASSERT_OK(images::LoadImage(host_, next.digest(), held, [&] { return sent.Next(); }));
    TarStream expected = next.TarWithoutLowestLayers(containerd ? 0 : 1, "app:2");
    EXPECT_EQ(engine_.loaded, Drain([&] { return expected.Next(); }));
  }
}

TEST_F(Images, AnArchiveThatHasJustArrivedIsPassedOnToAMachineThatLacksTheSameLayers) {
  REQUIRE_OR_SKIP(images::RequireSpaceForFiles("", folder_.path(), int64_t{3} << 30).ok(),
                  "the scratch folder's disk is nearly full");
  engine_.AddImage("app:1", "sha256:1");
  v1::LayerMatch held;
  held.set_count(1);
  const std::string arrived(600'000, 'x');
  ASSERT_OK(images::LoadImage(host_, "sha256:1", held,
                              [rest = arrived]() mutable { return std::exchange(rest, ""); }));
  const auto passes_on = [&](const std::string& digest, uint32_t held_layers) {
    v1::ExportImageRequest request;
    request.set_image_id("sha256:1");
    request.set_digest(digest);
    request.set_held_layers(held_layers);
    std::string sent;
    EXPECT_OK(images::ExportImage(host_, request, [&](absl::string_view piece) {
      sent.append(piece.data(), piece.size());
      return absl::OkStatus();
    }));
    return sent == arrived;
  };
  EXPECT_TRUE(passes_on("sha256:1", 1));
  EXPECT_FALSE(passes_on("sha256:1", 0));
  EXPECT_FALSE(passes_on("sha256:2", 1));
}

TEST(RecentArchives, DropTheOldestOnceTheyAreTooOldOrTooLarge) {
  using images::RecentArchives;
  RecentArchives archives;
  const absl::Time now = absl::Now() + absl::Hours(1);
  for (const char* digest : {"a", "b", "c"})
    archives.Keep({.digest = digest, .bytes = RecentArchives::kMaxBytes / 2}, now);
  EXPECT_FALSE(archives.Find("a", 0));
  EXPECT_TRUE(archives.Find("b", 0));
  archives.Keep({.digest = "d"}, now + RecentArchives::kLifetime);
  EXPECT_FALSE(archives.Find("c", 0));
  EXPECT_TRUE(archives.Find("d", 0));
}

TEST_F(Images, ALoginServesItsOwnRepositoryAndIsTriedFirst) {
  v1::SaveLoginsRequest request;
  request.add_logins()->set_repository("shop/web");
  request.mutable_logins(0)->set_password("hunter2");
  ASSERT_OK(images::SaveLogins(*cluster_.mirror, request));
  const std::string digest = "@sha256:" + std::string(64, 'a');
  EXPECT_THAT(images::PullImage(host_, "docker.io/shop/web:1" + digest, Cancellation::Never()),
              StatusIs(absl::StatusCode::kPermissionDenied, "expired"));
  EXPECT_THAT(images::PullImage(host_, "shop/db" + digest, Cancellation::Never()),
              StatusIs(absl::StatusCode::kPermissionDenied, "no login"));
  EXPECT_THAT(engine_.passwords, ::testing::ElementsAre("hunter2", "", ""));
}

}  // namespace
}  // namespace uc::testing
