#include "machine/ingress/router/connection_drain.h"

#include <string>
#include <tuple>
#include <vector>

#include "machine/network/firewall/service_rules.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ConnectionDrain, WaitsForWorkInFlightAndNoLonger) {
  constexpr uint32_t kWaiting = firewall::kUnansweredMark;
  constexpr uint32_t kAsked = firewall::kRequestMark | kWaiting;
  constexpr uint32_t kReply = firewall::kReplyMark;
  constexpr uint32_t kExchange = firewall::kRequestMark | kReply;
  // The marks are observed half a quiet period apart, and each `b` stands for busy.
  const std::vector<std::tuple<std::string, std::vector<uint32_t>, std::string>> cases = {
      {"idle in a pool", {kExchange, 0, 0, 0}, "bb--"},
      {"never used", {0, 0, 0}, "bb-"},
      {"a slow request", {kAsked, kWaiting, kWaiting, kWaiting, kReply, 0, 0}, "bbbbbb-"},
      {"a download", {kExchange, kReply, kReply, kReply, kReply, 0, 0}, "bbbbbb-"},
      {"taken from the pool again", {kExchange, 0, 0, kAsked, kWaiting, kWaiting}, "bb-bbb"},
      {"never idle", {kExchange, kExchange, kAsked, kAsked | kReply, kWaiting}, "bbb--"},
  };
  for (const auto& [name, marks, expected] : cases) {
    router::ConnectionDrain drain;
    absl::Time now = absl::UnixEpoch();
    std::string seen;
    for (const uint32_t mark : marks) {
      seen += drain.Observe(mark, now).busy ? "b" : "-";
      now += router::ConnectionDrain::kQuietPeriod / 2;
    }
    EXPECT_EQ(seen, expected) << name;
  }
}

TEST(ConnectionDrain, DivertsOnceForEachRequest) {
  router::ConnectionDrain drain;
  const absl::Time now = absl::UnixEpoch();
  EXPECT_EQ(drain.Observe(firewall::kUnansweredMark, now).set, firewall::kDivertMark);
  EXPECT_EQ(drain.Observe(firewall::kUnansweredMark, now).set, 0);
  EXPECT_EQ(drain.Observe(firewall::kRequestMark, now).set, firewall::kDivertMark);
}

}  // namespace
}  // namespace uc::testing
