#include "machine/network/firewall/firewalld.h"

#include "tests/base/fakes/testing.h"

namespace uc::firewall {
namespace {

using ::testing::ElementsAre;

constexpr char kZones[] = R"(block
  target: %%REJECT%%
  interfaces:
docker (active)
  target: ACCEPT
  interfaces: docker0 uc-bridge
public (default, active)
  target: default
  interfaces: eth0
  rich rules:
	rule priority="30051" port port="80" protocol="tcp" accept
	rule priority="30051" port port="7751" protocol="tcp" accept
	rule priority="30051" port port="51820" protocol="udp" accept
	rule port port="22" protocol="tcp" accept
trusted
  target: ACCEPT
  interfaces:
)";

std::string TcpRule(const std::string& verb, const std::string& port) {
  return "--" + verb + R"(-rich-rule=rule priority="30051" port port=")" + port +
         R"(" protocol="tcp" accept)";
}

constexpr char kSourceRule[] =
    R"(rule priority="30051" family="ipv4" source address="10.210.0.0/16" accept)";

TEST(Firewalld, ChangesOnlyItsOwnRulesInTheZonesThatFilter) {
  const FirewallPolicy policy = {.network = *Ipv4Prefix::Parse("10.210.0.0/16"),
                                 .wireguard_port = 51820,
                                 .public_ports = {80, 443}};
  EXPECT_THAT(
      FirewalldRepairs(kZones, "public", policy),
      ElementsAre(ElementsAre("--zone=public", TcpRule("add", "443"), TcpRule("remove", "7751")),
                  ElementsAre("--zone=trusted", "--add-source=10.210.0.0/16"),
                  ElementsAre("--zone=trusted", std::string("--add-rich-rule=") + kSourceRule)));
}

TEST(Firewalld, UndoesItsOwnChangesWithNoPolicy) {
  const std::string zones =
      std::string(kZones) + "  sources: 10.8.0.0/24 10.210.0.0/16\n\t" + kSourceRule;
  EXPECT_THAT(
      FirewalldRepairs(zones, "public", std::nullopt),
      ElementsAre(::testing::SizeIs(4),
                  ElementsAre("--zone=trusted", "--remove-source=10.210.0.0/16"),
                  ElementsAre("--zone=trusted", std::string("--remove-rich-rule=") + kSourceRule)));
}

}  // namespace
}  // namespace uc::firewall
