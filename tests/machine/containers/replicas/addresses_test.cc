// Tests a ReplicaHost whose subnet has five addresses.
#include "absl/strings/str_cat.h"
#include "tests/machine/containers/replicas/host_fixture.h"

namespace uc::testing {
namespace {

class FewAddressesTest : public ReplicaHostTest {
 protected:
  FewAddressesTest() {
    subnet_ = *Ipv4Prefix::Parse("10.210.0.0/29");
    Boot();
    EXPECT_EQ(Execute("start").failure(), "");
    for (const char* name : {"b", "c", "d", "e"}) EXPECT_EQ(Add(name).failure(), "");
  }

  v1::CommandResult Add(const std::string& name, const std::string& fields = "") {
    SetReplica(fields, name);
    return Execute("start", "", name);
  }

  Status StatusOf(const std::string& name) const {
    for (const Status& status : host_->Statuses()) {
      if (status.name() == name) return status;
    }
    return {};
  }
};

TEST_F(FewAddressesTest, AStartWaitsUntilARetiredReplicaHasBeenStoppedForLongEnough) {
  const Status old = StatusOf(kName);
  Execute("stop");
  const v1::CommandResult early = Add(kNext);
  EXPECT_TRUE(early.has_pending());
  EXPECT_EQ(early.detail(), "waiting for a free address");

  seconds_ahead_ = 30;
  EXPECT_EQ(Add(kNext).failure(), "");
  EXPECT_EQ(StatusOf(kNext).address(), old.address());
  EXPECT_TRUE(Publishes([&](const Status& status) {
    return status.address().empty() && status.container_id() == old.container_id();
  }));
}

TEST_F(FewAddressesTest, AnUndoMakesTheContainerAgainWithAnotherAddress) {
  const Status old = StatusOf(kName);
  seconds_ahead_ = 30;
  Execute("stop");
  ASSERT_EQ(Add(kNext).failure(), "");
  Boot();
  SetReplica("life: 1");
  EXPECT_THAT(Execute("start", "generation: 1").failure(), ::testing::HasSubstr("is in use"));
  EXPECT_FALSE(Runs());

  const std::string freed = StatusOf("b").address();
  Execute("stop", "", "b");
  EXPECT_EQ(Execute("start", "generation: 1").failure(), "");
  EXPECT_EQ(StatusOf(kName).address(), freed);
  EXPECT_NE(StatusOf(kName).container_id(), old.container_id());
}

TEST_F(FewAddressesTest, AJoinerLosesAndRegainsItsAddressWithItsOwner) {
  auto spec = FromText<v1::ServiceSpec>("container { network_mode: 'service:web' }");
  spec.mutable_container()->set_image(image_);
  cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "side"), spec);
  const auto start_joiner = [&](int generation) {
    auto joiner = FromText<v1::Replica>(absl::StrCat(
        "name: 'side' project: 'shop' service: 'side' slot: 1 revision: 1 machine_id: 'id-m1' ",
        "joins { service: 'web' network: true replica: '", kName, "' } life: ", generation));
    cluster_.Put(store::keys::kReplicas + "side", joiner);
    return Execute("start", absl::StrCat("generation: ", generation), "side").failure();
  };
  ASSERT_EQ(start_joiner(0), "");
  seconds_ahead_ = 30;
  Execute("stop");
  EXPECT_TRUE(Add(kNext).has_pending()) << "the joiner is not retired yet";
  Execute("stop", "", "side");
  ASSERT_EQ(Add(kNext).failure(), "");
  EXPECT_EQ(StatusOf("side").address(), "");

  const std::string freed = StatusOf("b").address();
  Execute("stop", "", "b");
  SetReplica("life: 1");
  ASSERT_EQ(Execute("start", "generation: 1").failure(), "");
  ASSERT_EQ(start_joiner(1), "");
  EXPECT_EQ(StatusOf("side").address(), freed);
}

}  // namespace
}  // namespace uc::testing
