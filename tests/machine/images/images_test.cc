#include "machine/images/images.h"

#include "tests/base/fakes/testing.h"
#include "tests/machine/docker/fakes/fake_engine.h"
#include "tests/machine/peers/fakes/fake_peers.h"
#include "tests/machine/store/fakes/fake_cluster.h"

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
  };
  const std::vector<Case> cases = {
      {true, id, v1::PULL_POLICY_MISSING, "pulled"},
      {false, id, v1::PULL_POLICY_ALWAYS, "copied from m2"},
      {true, id, v1::PULL_POLICY_NEVER, "copied from m2"},
      {true, digest, v1::PULL_POLICY_MISSING, "copied from m2"},
      {true, "", v1::PULL_POLICY_NEVER, "no machine that is up holds it"},
      {false, "", v1::PULL_POLICY_MISSING,
       "the pull failed: manifest unknown; no machine that is up holds it"}};
  const FakeCluster cluster(3);
  for (const Case& one : cases) {
    FakeEngine engine;
    FakePeers peers;
    peers.Kill("id-m3");
    if (one.in_registry) engine.AddToRegistry(digest);
    v1::InspectImageResponse held;
    held.set_id(one.on_peer);
    if (!one.on_peer.empty()) peers.GiveImage("id-m2", held);
    v1::Order::FetchImage order;
    order.set_image("app:1@" + digest);
    order.set_pull_policy(one.policy);
    const auto fetch = [&] {
      return FetchImage(engine, peers, *cluster.mirror, order, Cancellation::Never());
    };
    const absl::StatusOr<std::string> result = fetch();
    EXPECT_EQ(result.value_or(std::string(result.status().message())), one.result);
    EXPECT_EQ(fetch().value_or(""), result.ok() ? "already there" : "");
    EXPECT_FALSE(engine.InspectImage("app:1").ok());
  }
}

}  // namespace
}  // namespace uc::testing
