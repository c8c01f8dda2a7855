#include "base/host_setup/host_checks.h"

#include "base/host_setup/package_scripts.h"
#include "base/subprocess.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

HostFacts HostWith(const std::string& lines) {
  return HostFacts::Parse("Welcome!\nsystem Linux\ntime 1000\n" + lines,
                          absl::FromUnixSeconds(1000));
}

HostRequirements Demands() {
  return {.network = *Ipv4Prefix::Parse("10.210.0.0/16"), .wireguard_port = 51820};
}

TEST(HostCheck, NamesEachObstacle) {
  for (const auto& [lines, obstacle] : std::vector<std::pair<std::string, std::string>>{
           {"system Darwin", "runs Darwin"},
           {"has uncloud\ntcp 0050", "uncloud runs there"},
           {"tcp 0050", "TCP port 80 "},
           {"tcp 01BB", "TCP port 443 "},
           {"has haproxy", "needs HAProxy 2.6 or later"},
           {"version kernel 4.19.0-27-amd64", "Linux 4.19.0-27-amd64, and uc needs 5.4"},
           {"version dockerd 19.03.15", "Docker 19.03.15, and uc needs 20.10"},
           {"version nft 0.9.8 (E.D.S.)", "nftables 0.9.8, and uc needs 1.0"},
           {"version etcd 3.6.1", "runs on etcd 3.6.1"},
           {"has noexec-data", "mounted noexec"},
           {"udp CA6C", "UDP port 51820 "},
           {"route 0007D20A 00FFFFFF", "uses 10.210.7.0/24"},
           {"time 1120", "2m ahead"},
           {"time 880", "2m behind"}}) {
    EXPECT_THAT(FindHostProblems(HostWith(lines), Demands()), ElementsAre(HasSubstr(obstacle)));
  }
}

TEST(HostCheck, PassesWhatDoesNoHarm) {
  for (const char* lines :
       {"tcp 0016\nudp 0050\ntime 1030", "has mesh\ntcp 0050\nudp CA6C",
        "has unfinished-caddy\ntcp 0050", "has haproxy\nhas fit-haproxy",
        "has haproxy\nhas unfinished-packages", "route 0000000A 000000FF",
        "route 00000000 00000000", "version kernel 5.15.0-91-generic\nversion etcd 3.4.23",
        "version dockerd 20.10.24+dfsg1\nversion nft 1.0.2", "version dockerd 28.0.4"}) {
    EXPECT_THAT(FindHostProblems(HostWith(lines), Demands()), IsEmpty()) << lines;
  }
  HostRequirements no_ingress = Demands();
  no_ingress.ingress = false;
  EXPECT_THAT(FindHostProblems(HostWith("tcp 0050"), no_ingress), IsEmpty());
}

TEST(HostCheck, AcceptsOnlyARecentHaproxyWithLua) {
  const auto accepts = [](const std::string& version, const std::string& features) {
    const std::string fakes = R"(haproxy() { printf '%s\n' "$version" "$features"; }; id() { :; })";
    return RunChecked({"sh", "-euc", fakes + kCheckHaproxyScript},
                      {.environment = {{"version", version}, {"features", features}}})
        .ok();
  };
  const std::string lua = "Built with Lua version : Lua 5.3.6";
  EXPECT_TRUE(accepts("HAProxy version 2.6.12-1+deb12u4 2023/03/28", lua));
  EXPECT_TRUE(accepts("HAProxy version 3.0-dev1", lua));
  EXPECT_FALSE(accepts("HAProxy version 2.4.24-0ubuntu0.22.04.1", lua));
  EXPECT_FALSE(accepts("HA-Proxy version 1.8.19", lua));
  EXPECT_FALSE(accepts("HAProxy version 2.8.5", "Built with PCRE2"));
}

}  // namespace
}  // namespace uc
