#include "machine/network/firewall/host_rules.h"

#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Ipv4Prefix Prefix(const char* text) { return *Ipv4Prefix::Parse(text); }

TEST(IptablesRulesTest, AJumpBehindDockersReturnMovesUp) {
  const std::string repairs = firewall::IptablesRepairs(
      {.network = Prefix("10.210.0.0/16"), .subnet = Prefix("10.210.0.0/24")},
      "*nat\n-A FORWARD -j UC-FORWARD\nCOMMIT\n"
      "*filter\n:DOCKER-USER - [0:0]\n-A INPUT -j UC-INPUT\n"
      "-A DOCKER-USER -j RETURN\n-A DOCKER-USER -j UC-FORWARD\nCOMMIT\n");
  EXPECT_THAT(repairs, HasSubstr("-D DOCKER-USER -j UC-FORWARD\n-I DOCKER-USER 1 -j UC-FORWARD\n"));
  EXPECT_THAT(repairs, HasSubstr("-I FORWARD 1"));
  EXPECT_THAT(repairs, Not(HasSubstr("-I INPUT")));
  EXPECT_THAT(repairs, Not(HasSubstr("-N DOCKER-USER")));
}

}  // namespace
}  // namespace uc
