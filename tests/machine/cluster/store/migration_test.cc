#include "machine/cluster/store/migration.h"

#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

template <typename Message>
Message ReadBack(const std::string& key, const Message& message, char format) {
  const store::Codec codec(std::string(32, 'k'));
  std::string value = codec.Encode(key, message);
  value[0] = format;
  Message read;
  UC_CHECK(codec.Decode(key, value, read).ok());
  return read;
}

TEST(Migration, Format1JoinedTheDefaultNetworks) {
  const auto joined = ::testing::ElementsAre("shop_default", "uc-joined-defaults");
  const store::Key key = store::keys::kSpecs + store::keys::SpecId("shop", 1, "web");
  v1::ServiceSpec spec;
  EXPECT_THAT(ReadBack(key, spec, 1).networks(), joined);
  EXPECT_THAT(ReadBack(key, spec, 2).networks(), ::testing::IsEmpty());
  spec.add_networks("shop_back");
  EXPECT_THAT(ReadBack(key, spec, 1).networks(), ::testing::ElementsAre("shop_back"));

  v1::StepBatch batch;
  v1::Replica& replica = *batch.add_steps()->mutable_replica();
  replica.set_project("shop");
  replica.add_networks("shop_default");
  EXPECT_THAT(ReadBack("replicas/shop.web.1.r1", replica, 1).networks(), joined);
  EXPECT_THAT(ReadBack("steps/shop/1/0", batch, 1).steps(0).replica().networks(), joined);
}

TEST(Migration, BackgroundWritesStayInFormat1) {
  for (const std::string& table : std::vector<std::string>{
           store::keys::kLive, store::keys::kStatuses, store::keys::kMachines,
           store::keys::kOneOffs, store::keys::kEvents, store::keys::kVolumeLocations}) {
    EXPECT_EQ(store::FormatOfKey(table), 1) << table;
  }
}

TEST(Migration, ChangesWaitForEveryLiveMachine) {
  FakeCluster cluster(2);
  EXPECT_OK(store::CheckMachinesReadFormat(cluster.View()));
  const store::Key key = store::keys::kLive + cluster.View().FindMachine("m2")->id();
  cluster.Put(key, v1::LeaseHolder());
  EXPECT_THAT(store::CheckMachinesReadFormat(cluster.View()),
              StatusIs(absl::StatusCode::kFailedPrecondition, "of m2 is too old"));
  cluster.Delete(key);
  EXPECT_OK(store::CheckMachinesReadFormat(cluster.View()));
}

TEST(MigrateFromFormat1, MarksOnlyImagesWithAGeneratedNameAsLocal) {
  for (const auto& [image, local] : {std::pair("shop/web:2025-10-30-223604.84d33bb@sha256:a", true),
                                     std::pair("shop/web:3@sha256:a", false),
                                     std::pair("acme/web:2025-10-30-223604@sha256:a", false)}) {
    v1::ServiceSpec spec;
    spec.set_name("web");
    spec.mutable_container()->set_image(image);
    store::MigrateFromFormat1(store::keys::kSpecs + store::keys::SpecId("shop", 1, "web"), spec);
    EXPECT_EQ(spec.local_image(), local) << image;
  }
}

}  // namespace
}  // namespace uc::testing
