#include "machine/cluster/peers/relay.h"

#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/peers/fakes/fake_peers.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;

// The machine m1 calls m2, and m3 can relay.
class RelayTest : public ::testing::Test {
 protected:
  absl::Status Start() {
    v1::MachineCommand command;
    command.set_start("web");
    absl::Status ended;
    router_.Send({"id-m2", absl::Seconds(1)}, command, Direct<v1::CommandResult>(),
                 [&](const absl::StatusOr<v1::CommandResult>& result) { ended = result.status(); });
    return ended;
  }

  template <typename Response>
  peers::RelayRouter::SendDirectly<Response> Direct() {
    return [this](const peers::Peers::Call&, const peers::Peers::Done<Response>& done) {
      paths_.emplace_back("direct");
      done(direct_.ok() ? absl::StatusOr<Response>(Response()) : direct_);
    };
  }

  FakeCluster cluster_{3};
  FakePeers peers_of_relay_;
  absl::Status direct_ = peers::MarkUnanswered(absl::UnavailableError("the link is cut"));
  bool relay_works_ = true;
  std::vector<std::string> paths_;
  absl::Time now_;
  peers::RelayRouter router_{
      *cluster_.mirror, "id-m1",
      [this](const peers::Peers::Call& call, const v1::RelayRequest& request,
             const peers::Peers::Done<v1::RelayResponse>& done) {
        paths_.push_back(call.machine_id);
        if (!relay_works_) return done(absl::UnavailableError("the relay is down"));
        done(peers::ForwardRequest(peers_of_relay_, request, Cancellation::Never()));
      },
      [this] { return now_; }};
};

TEST_F(RelayTest, GoesAroundABrokenLinkUntilTheRelayFails) {
  EXPECT_OK(Start());
  EXPECT_THAT(peers_of_relay_.running(), ElementsAre("web"));
  peers_of_relay_.ScriptStart("web", absl::AbortedError("there is a later leader"));
  EXPECT_THAT(Start(), StatusIs(absl::StatusCode::kAborted, "later leader"));
  relay_works_ = false;
  direct_ = absl::OkStatus();
  EXPECT_OK(Start());
  EXPECT_OK(Start());
  EXPECT_THAT(paths_, ElementsAre("direct", "id-m3", "id-m3", "id-m3", "direct", "direct"));
}

TEST_F(RelayTest, TriesTheDirectLinkAgainAfterHalfAMinute) {
  for (const int seconds : {0, 29, 2}) {
    now_ += absl::Seconds(seconds);
    EXPECT_OK(Start());
  }
  EXPECT_THAT(paths_, ElementsAre("direct", "id-m3", "id-m3", "direct", "id-m3"));
}

TEST_F(RelayTest, GivesTheFirstErrorIfTheRelayFailsToo) {
  relay_works_ = false;
  EXPECT_THAT(Start(), StatusIs(absl::StatusCode::kUnavailable, "the link is cut"));
}

TEST_F(RelayTest, RelaysNoPingNoAnsweredCallAndNothingToAMachineWithoutALease) {
  v1::Query ping;
  ping.mutable_ping();
  router_.SendQuery({"id-m2", absl::Seconds(1)}, ping, Direct<v1::Answer>(), [](const auto&) {});
  const absl::Status cut = std::exchange(direct_, absl::UnavailableError("Docker is down"));
  EXPECT_FALSE(Start().ok());
  direct_ = cut;
  cluster_.Delete("live/id-m2");
  EXPECT_FALSE(Start().ok());
  EXPECT_THAT(paths_, ElementsAre("direct", "direct", "direct"));
}

}  // namespace
}  // namespace uc::testing
