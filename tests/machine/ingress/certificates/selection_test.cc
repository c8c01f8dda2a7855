// Which certificate each site gets, and what is accepted from users.
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/tls/pem_bundle.h"
#include "machine/ingress/certificates/acme_issuer.h"
#include "machine/ingress/certificates/added_certificates.h"
#include "machine/ingress/certificates/certificate_cache.h"
#include "machine/ingress/certificates/dns_settings.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Entry = v1::InspectIngressResponse::Certificate;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class SelectionTest : public ::testing::Test {
 protected:
  SelectionTest() {
    v1::IngressKeys keys;
    keys.set_root_certificate(root_.chain);
    keys.set_root_key(root_.key);
    keys.set_acme_account_key(tls::GeneratePrivateKey());
    cluster_.Put(store::keys::kIngressKeys, keys);
  }

  // Runs a script in the scratch folder, and returns what it prints.
  std::string Shell(const std::string& script) {
    return RunChecked({"sh", "-ec", absl::StrCat("cd ", ShellQuote(folder_.path()), "\n", script)})
        .value();
  }

  // Returns a self-signed certificate and its key.
  std::string SelfSigned(const std::string& options) {
    return Shell("openssl req -x509 -nodes -subj /CN=a.test -keyout - " + options);
  }

  absl::StatusOr<v1::AddedCertificate> Add(const std::string& pem) {
    v1::AddCertificateRequest request;
    request.set_chain(pem);
    return certificates::AddCertificate(*cluster_.mirror, request, {"a.x.test", "b.x.test"}, now_);
  }

  tls::ChainAndKey Issue(const std::string& hostname, absl::Duration age = {}) {
    return tls::IssueSiteCertificate(root_, hostname, now_ - age).value();
  }

  Entry Served(const std::string& hostname, const certificates::SecureSite& site = {}) {
    const auto selection = cache_.Refresh(*cluster_.mirror, {{hostname, site}}, now_);
    const Entry& entry = selection.description.certificates(0);
    EXPECT_EQ(tls::DescribeCertificate(selection.served.by_hostname.at(hostname))->fingerprint,
              entry.fingerprint());
    return entry;
  }

  void UseDnsChallenge() {
    v1::IngressSettings settings;
    settings.mutable_acme()->set_directory("https://ca.test/dir");
    settings.mutable_acme()->set_email("ops@x.test");
    settings.mutable_dns_challenge()->set_provider("some");
    settings.mutable_dns_challenge()->add_domains("x.test");
    (*settings.mutable_dns_challenge()->mutable_environment())["SOME_TOKEN"] = "hunter/2";
    cluster_.Put(store::keys::kIngressSettings, settings);
  }

  // Makes a script stand in for lego.
  void InstallLego(const std::string& script) {
    ASSERT_OK(WriteFileAtomically(lego_.program, "#!/bin/sh\n" + script, 0700));
  }

  bool RunDnsIssuer() {
    certificates::AcmeIssuer issuer(
        *cluster_.mirror, {.machine_id = "id-m1", .now = [this] { return now_; }, .lego = lego_});
    return issuer.Reconcile({}, Cancellation::Never()).value() == absl::ZeroDuration();
  }

  absl::Time now_ = absl::Now();
  const tls::ChainAndKey root_ = tls::GenerateSiteAuthority("root", now_);
  ScratchFolder folder_;
  FakeCluster cluster_{1};
  const certificates::Lego lego_ = {folder_.path() + "/lego", folder_.path() + "/work"};
  certificates::CertificateCache cache_{folder_.path() + "/internal", lego_};
};

TEST_F(SelectionTest, ABundleIsReadInAnyOrderAndWithAnyTextAroundItsBlocks) {
  Shell(R"(
      new="openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
      $new -subj /CN=root -keyout root.key -out root.pem
      $new -subj /CN=middle -keyout middle.key -out middle.pem -CA root.pem -CAkey root.key
      $new -subj /CN=site -keyout site.key -out site.pem -CA middle.pem -CAkey middle.key)");
  const tls::ChainAndKey expected = {Shell("cat site.pem middle.pem"), Shell("cat site.key")};
  std::vector<std::string> blocks = {
      Shell("cat site.pem"),
      Shell("cat site.pem"),
      Shell("cat middle.pem"),
      Shell("cat middle.pem"),
      Shell("cat root.pem"),
      root_.chain,
      Shell("openssl ecparam -name prime256v1; openssl ec -in site.key")};
  const std::vector<std::string> between = {"", "\xEF\xBB\xBF",
                                            "Bag Attributes\n  localKeyID: 01\n"};
  const std::vector<std::string> line_ends = {"\n", "\r\n", "\n  ", ""};
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::ranges::shuffle(blocks, random);
    tls::ChainAndKey given;
    for (const std::string& block : blocks) {
      absl::StrAppend(random() % 2 == 0 ? &given.chain : &given.key,
                      between[random() % between.size()],
                      absl::StrReplaceAll(block, {{"\n", line_ends[random() % line_ends.size()]}}));
    }
    ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey read, tls::NormalizeBundle(given));
    ASSERT_EQ(read, expected) << round;

    // Whatever is accepted of a damaged bundle is accepted again as it is.
    given.chain.erase(random() % (given.chain.size() + 1), random() % 80);
    if (const auto damaged = tls::NormalizeBundle(given); damaged.ok()) {
      ASSERT_EQ(tls::NormalizeBundle(*damaged).value(), *damaged);
    }
  }
}

TEST_F(SelectionTest, ACertificateThatCannotBeServedIsRefusedWithTheReason) {
  const std::string named = " -addext subjectAltName=DNS:a.test";
  const std::string ec = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";
  std::string many = ec + named;
  for (int i = 0; i < 600; ++i) absl::StrAppend(&many, ",DNS:host-number-", i, ".a.test");
  const tls::ChainAndKey good = Issue("a.test");
  const tls::ChainAndKey old = Issue("a.test", absl::Hours(24 * 91));
  const tls::ChainAndKey early = Issue("a.test", absl::Hours(-24 * 8));
  for (const auto& [pem, reason] : std::vector<std::pair<std::string, std::string>>{
           {good.chain, "no private key"},
           {good.key, "no certificate"},
           {good.chain + old.key, "does not match"},
           {good.chain + good.key + old.key, "several private keys"},
           {good.chain.substr(0, 200) + good.key, "cut short"},
           {old.chain + old.key, "expired at"},
           {early.chain + early.key, "not valid before"},
           {good.chain + Shell("openssl genpkey -algorithm ed25519 -aes128 -pass pass:word"),
            "openssl pkey"},
           {SelfSigned(ec), "no DNS name"},
           {SelfSigned("-newkey rsa:1024" + named), "key too small"},
           {SelfSigned("-newkey ed25519" + named), "only RSA and ECDSA"},
           {SelfSigned(many), "14 KiB"}}) {
    EXPECT_THAT(Add(pem).status(), StatusIs(kInvalid, reason));
  }
  EXPECT_TRUE(cluster_.View().added_certificates.rows.empty());
}

TEST_F(SelectionTest, AnExactNameBeatsAWildcardUntilItExpiresOrIsRemoved) {
  const tls::ChainAndKey wildcard_pem = Issue("*.x.test");
  const tls::ChainAndKey exact_pem = Issue("a.x.test", absl::Hours(24 * 89));
  ASSERT_OK_AND_ASSIGN(const auto exact, Add(exact_pem.key + exact_pem.chain));
  ASSERT_OK_AND_ASSIGN(const auto wildcard, Add(wildcard_pem.chain + wildcard_pem.key));
  EXPECT_THAT(exact.sites(), ElementsAre("a.x.test"));
  EXPECT_THAT(wildcard.sites(), ElementsAre("b.x.test"));
  EXPECT_EQ(Served("a.x.test").fingerprint(), exact.fingerprint());
  EXPECT_EQ(Served("*.x.test").source(), Entry::SOURCE_ADDED);
  EXPECT_TRUE(Served("x.test").internal());
  EXPECT_TRUE(Served("deep.b.x.test").internal());

  now_ = FromProto(exact.expires_at()) - absl::Minutes(1);
  EXPECT_EQ(cache_.Refresh(*cluster_.mirror, {{"a.x.test", {}}}, now_).valid_until,
            FromProto(exact.expires_at()));
  now_ += absl::Minutes(1);
  EXPECT_EQ(Served("a.x.test").fingerprint(), wildcard.fingerprint());
  ASSERT_OK(certificates::RemoveCertificate(*cluster_.mirror, "*.x.test", {}, now_).status());
  EXPECT_EQ(Served("b.x.test").state(), Entry::STATE_VALID);
  EXPECT_TRUE(Served("a.x.test").internal());
  EXPECT_EQ(Served("a.x.test").state(), Entry::STATE_EXPIRED);
}

TEST_F(SelectionTest, ASnippetsOwnCertificateIsServedOnlyIfItLoads) {
  const tls::ChainAndKey own = Issue("a.x.test");
  EXPECT_EQ(Served("a.x.test", {.own = own}).fingerprint(),
            tls::DescribeCertificate(own.chain)->fingerprint);
  const Entry broken = Served("a.x.test", {.own = {own.chain, root_.key}});
  EXPECT_TRUE(broken.internal());
  EXPECT_EQ(broken.source(), Entry::SOURCE_SNIPPET);
  EXPECT_EQ(broken.state(), Entry::STATE_FAILED);
  EXPECT_THAT(broken.problem(), HasSubstr("does not match"));
}

TEST_F(SelectionTest, InternalCertificatesOutliveARestartUnlessTheirFileIsDamaged) {
  const certificates::SecureHostnames sites = {{"a.test", {}}, {"*.b.test", {}}};
  const auto after_restart = [&] {
    return certificates::CertificateCache(folder_.path() + "/internal", lego_)
        .Refresh(*cluster_.mirror, sites, now_)
        .served;
  };
  const routes::Certificates first = after_restart();
  EXPECT_EQ(after_restart(), first);
  Shell("truncate -s -100 internal");
  EXPECT_NE(after_restart(), first);
  EXPECT_EQ(after_restart().by_hostname.size(), 2);
}

TEST_F(SelectionTest, AWildcardWaitsForLegoAndThenServesTheDomainAndItsSites) {
  UseDnsChallenge();
  EXPECT_FALSE(RunDnsIssuer());
  EXPECT_THAT(Served("a.x.test").problem(), HasSubstr("apt-get install lego"));
  EXPECT_EQ(Served("deep.a.x.test").problem(), "");

  InstallLego("echo \"2027/01/02 03:04:05 $* GET /?key=hunter%2F2 with $SOME_TOKEN\" >&2; exit 1");
  EXPECT_TRUE(RunDnsIssuer());
  EXPECT_THAT(Served("x.test").problem(),
              HasSubstr("--domains=*.x.test run GET /?key=$SOME_TOKEN with $SOME_TOKEN"));
  EXPECT_FALSE(PathExists(lego_.folder));

  InstallLego(absl::StrCat(
      "cd ", lego_.folder, "; mkdir certificates; cd certificates\n",
      "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=dns "
      "-addext 'subjectAltName=DNS:x.test,DNS:*.x.test' -keyout x.test.key -out x.test.crt"));
  now_ += absl::Minutes(1);
  EXPECT_TRUE(RunDnsIssuer());
  for (const char* hostname : {"x.test", "a.x.test", "*.x.test"}) {
    EXPECT_EQ(Served(hostname).issuer(), "dns") << hostname;
  }
  now_ += absl::Hours(24);
  EXPECT_FALSE(RunDnsIssuer());
}

TEST(Lego, ItsLogSaysWhichLimitsApply) {
  const absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  const auto read = [&](const char* log) { return certificates::ReadLegoFailure(log, {}, now); };
  EXPECT_EQ(read("[*.x.test] acme: error: 403 :: unauthorized").failed_validations, 2);
  EXPECT_EQ(read("[x.test] acme: error presenting token: 401").failed_validations, 0);
  EXPECT_EQ(read("acme: error: 429 :: POST :: too many, retry after 1970-01-02 00:00:00 UTC: see")
                .retry_after,
            absl::FromUnixSeconds(86400));
  EXPECT_EQ(read("acme: error: 503 :: GET").retry_after, now + absl::Hours(1));
}

TEST(DnsSettings, OnlyAProvidersOwnVariablesAreAcceptedAndAValueLeftOutIsKept) {
  v1::DnsChallenge stored;
  stored.set_provider("godaddy");
  (*stored.mutable_environment())["GODADDY_API_KEY"] = "hunter2";
  const v1::DnsChallenge shown = certificates::WithoutValues(stored);
  EXPECT_THAT(shown.DebugString(), Not(HasSubstr("hunter2")));
  EXPECT_EQ(certificates::MergeDnsChallenge(stored, shown)->environment().at("GODADDY_API_KEY"),
            "hunter2");
  for (const char* name : {"LD_PRELOAD", "PATH", "GODEBUG", "HTTPS_PROXY", "LEGO_CA_CERTIFICATES",
                           "EXEC_PATH", "GCONV_PATH", "SSL_CERT_DIR", "AWS_CONFIG_FILE",
                           "DO_AUTH_TOKEN_FILE", "A_B=C", "", "hunter2"}) {
    v1::DnsChallenge wanted = shown;
    (*wanted.mutable_environment())[name] = "hunter2";
    const absl::Status status = certificates::MergeDnsChallenge(stored, wanted).status();
    EXPECT_THAT(status, StatusIs(kInvalid, "--dns-env")) << name;
    EXPECT_THAT(std::string(status.message()), Not(HasSubstr("hunter2")));
  }
  for (const auto& [resolver, valid] : std::map<std::string, bool>{{"192.0.2.1:53", true},
                                                                   {"[::1]:53", true},
                                                                   {"ns.test:5353", true},
                                                                   {"::1", false},
                                                                   {"ns.test", false},
                                                                   {"a,b:53", false},
                                                                   {"ns.test:0", false}}) {
    v1::DnsChallenge wanted = shown;
    wanted.add_resolvers(resolver);
    EXPECT_EQ(certificates::MergeDnsChallenge(stored, wanted).ok(), valid) << resolver;
  }
  stored.set_provider("exec");
  EXPECT_THAT(certificates::MergeDnsChallenge({}, stored).status(), StatusIs(kInvalid, "httpreq"));
}

}  // namespace
}  // namespace uc::testing
