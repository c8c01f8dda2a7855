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

TEST(IptablesRulesTest, TheRulesThatStandInForDockersComeLastAndOnce) {
  const firewall::FirewallPolicy policy = {.network = Prefix("10.210.0.0/16"),
                                           .subnet = Prefix("10.210.0.0/24")};
  const std::string filter = firewall::IptablesRepairs(policy, "");
  EXPECT_THAT(filter, HasSubstr("-A FORWARD -j UC-BRIDGE\n"));
  EXPECT_THAT(firewall::IptablesRepairs(policy, filter), Not(HasSubstr("UC-BRIDGE")));
  const std::string nat = firewall::IptablesNatRepairs(policy, "");
  EXPECT_THAT(nat, HasSubstr("-A POSTROUTING -j UC-MASQUERADE\n"));
  EXPECT_EQ(firewall::IptablesNatRepairs(policy, nat), "");
  EXPECT_EQ(firewall::IptablesRemoval(nat),
            "*nat\n-D POSTROUTING -j UC-MASQUERADE\n-F UC-MASQUERADE\n-X UC-MASQUERADE\nCOMMIT\n");
}

TEST(IptablesRulesTest, TheMeshGetsPastDockersGuardOfContainers) {
  const firewall::FirewallPolicy policy = {.network = Prefix("10.210.0.0/16"),
                                           .subnet = Prefix("10.210.0.0/24")};
  EXPECT_THAT(firewall::IptablesRepairs(policy, ""), Not(HasSubstr("*raw")));
  EXPECT_THAT(
      firewall::IptablesRepairs(policy,
                                "*raw\n-A PREROUTING -d 10.210.0.2/32 ! -i uc-bridge -j DROP\n"),
      HasSubstr("-A UC-RAW -d 10.210.0.0/24 -i uc-mesh -j ACCEPT\n-I PREROUTING 1 -j UC-RAW\n"));
}

TEST(IptablesRulesTest, DockersNatIsFlushedWhenNothingLeadsToItsChain) {
  using Nat = firewall::DockerNat;
  EXPECT_EQ(firewall::FindDockerNat("*filter\n:DOCKER - [0:0]\n"), Nat::kAbsent);
  EXPECT_EQ(firewall::FindDockerNat("*nat\n:DOCKER - [0:0]\n"), Nat::kFlushed);
  EXPECT_EQ(firewall::FindDockerNat(
                "*nat\n:DOCKER - [0:0]\n-A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER\n"),
            Nat::kInForce);
}

}  // namespace
}  // namespace uc
