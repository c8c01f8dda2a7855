// `uc ingress` and `uc cert`.
#include "tests/tools/uc/cli_fixture.h"
#include "uc/v1/ingress.pb.h"

namespace uc::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST_F(Cli, AFlagOfIngressDeployThatIsLeftOutKeepsItsValue) {
  daemon_.Always("ConfigureIngress", Reply::Of({R"(
      trusted_proxies { ranges: '192.0.2.0/24' proxy_protocol: true header: 'A' }
      dns_challenge { provider: 'ovh' domains: 'a.test' environment { key: 'OVH_KEY' } })"}));
  const auto sent = [&](const std::string& flags) {
    EXPECT_EQ(Uc("ingress deploy -y " + flags), 0) << err_;
    return daemon_.Requests<v1::ConfigureIngressRequest>("ConfigureIngress").back();
  };
  EXPECT_FALSE(sent("").has_trusted_proxies());
  EXPECT_EQ(sent("--proxy-protocol=false").trusted_proxies().ShortDebugString(),
            R"(ranges: "192.0.2.0/24" header: "A")");
  EXPECT_TRUE(sent("--trusted-proxy private").trusted_proxies().proxy_protocol());
  EXPECT_EQ(sent("--trusted-proxy private,192.0.2.1").trusted_proxies().ranges_size(), 5);
  EXPECT_EQ(sent("--trusted-proxy=").trusted_proxies().ByteSizeLong(), 0);

  environment_["OVH_SECRET"] = "hunter2";
  folder_.Write("token", "hunter3\r\n");
  const v1::DnsChallenge dns =
      sent("--dns-env OVH_SECRET --dns-env-from OVH_TOKEN=token --dns-resolver ns.test")
          .dns_challenge();
  EXPECT_THAT(out_ + err_, Not(HasSubstr("hunter")));
  EXPECT_EQ(
      (std::map<std::string, std::string>(dns.environment().begin(), dns.environment().end())),
      (std::map<std::string, std::string>{
          {"OVH_KEY", ""}, {"OVH_SECRET", "hunter2"}, {"OVH_TOKEN", "hunter3"}}));
  EXPECT_THAT(dns.domains(), ElementsAre("a.test"));
  EXPECT_THAT(dns.resolvers(), ElementsAre("ns.test:53"));
  EXPECT_THAT(sent("--wildcard *.B.test").dns_challenge().domains(), ElementsAre("b.test"));
  EXPECT_TRUE(sent("--dns-env OVH_KEY=").dns_challenge().environment().empty());
  EXPECT_TRUE(sent("--dns-provider hetzner").dns_challenge().environment().empty());
  EXPECT_EQ(sent("--dns-provider=").dns_challenge().ByteSizeLong(), 0);
  EXPECT_EQ(Uc("caddy deploy -y --dns-env hunter2"), 1);
  EXPECT_THAT(err_, Not(HasSubstr("hunter2")));
}

TEST_F(Cli, IngressDeployRefusesSettingsThatAnOlderDaemonWouldIgnore) {
  daemon_.Always("ConfigureIngress", Reply::Of());
  EXPECT_EQ(Uc("ingress deploy -y --trusted-proxy private"), 1);
  EXPECT_THAT(err_, HasSubstr("uc machine upgrade"));
}

}  // namespace
}  // namespace uc::cli
