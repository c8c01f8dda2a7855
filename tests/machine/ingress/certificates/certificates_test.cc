// These tests run against a real pebble, an ACME server, in a sandbox. Here pebble accepts every
// challenge unchecked; the end-to-end tests have it check them.
#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/ingress/certificates/acme_issuer.h"
#include "machine/ingress/certificates/added_certificates.h"
#include "machine/ingress/certificates/certificate_cache.h"
#include "proto/convert.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;
using Entry = v1::InspectIngressResponse::Certificate;

constexpr char kSite[] = "a.example.com";
constexpr char kPebble[] = "https://localhost:14000/dir";

TEST(Policy, APublicAuthorityIsUsedOnlyIfChosenAndNeverForAPrivateName) {
  v1::AcmeSettings acme;
  EXPECT_EQ(certificates::DirectoryFor(kSite, acme), "");
  acme.set_directory("letsencrypt");
  EXPECT_THAT(certificates::DirectoryFor(kSite, acme), HasSubstr("https://"));
  for (const char* name : {"a.test", "a.b.internal", "a.local", "localhost", "a.home.arpa"}) {
    EXPECT_EQ(certificates::DirectoryFor(name, acme), "") << name;
  }
  acme.set_directory(kPebble);
  EXPECT_EQ(certificates::DirectoryFor("a.test", acme), kPebble);
}

TEST(Policy, ABadSettingIsNamed) {
  const std::vector<std::pair<std::function<void(v1::AcmeSettings&)>, std::string>> cases = {
      {[](auto& acme) { acme.set_directory("http://ca.test"); }, "--acme-ca (acme_ca)"},
      {[](auto& acme) { acme.set_email("{env.MAIL}"); }, "--email"},
      {[](auto& acme) { acme.set_trusted_root("text"); }, "--acme-ca-root"}};
  for (const auto& [change, message] : cases) {
    v1::AcmeSettings acme;
    change(acme);
    EXPECT_THAT(certificates::ValidateAcme(acme),
                StatusIs(absl::StatusCode::kInvalidArgument, message));
  }
}

class CertificatesTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SANDBOXES();
    REQUIRE_OR_SKIP(FindProgram("pebble").ok(), "needs pebble");
    host_ = std::make_unique<Sandbox>();
    const std::string folder = host_->folders().data;
    ASSERT_OK(MakeFolders(folder));
    ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                         tls::IssueSiteCertificate(root_, "localhost", now_));
    ASSERT_OK(WriteFileAtomically(folder + "/own.pem", own.chain + own.key));
    ASSERT_OK(WriteFileAtomically(
        folder + "/pebble.json",
        absl::Substitute(
            R"({"pebble": {"listenAddress": "127.0.0.1:14000", "certificate": "$0", "privateKey": "$0"}})",
            folder + "/own.pem")));
    pebble_.emplace(host_->Run([&] {
      return Child::Spawn({.argv = {"pebble", "-config", folder + "/pebble.json"},
                           .environment = {{"PEBBLE_VA_ALWAYS_VALID", "1"},
                                           {"PEBBLE_VA_NOSLEEP", "1"},
                                           {"PEBBLE_AUTHZREUSE", "0"},
                                           {"PEBBLE_WFE_NONCEREJECT", "15"}}})
          .value();
    }));
    ASSERT_TRUE(Eventually([&] { return host_->Shell("ss -Hltn | grep :14000").ok(); }));
    cache_.emplace(folder + "/internal", certificates::Lego());
  }

  void SetDirectory(const std::string& url) {
    v1::IngressSettings settings = cluster_.View().ingress_settings.Get("");
    settings.set_generation(settings.generation() + 1);
    settings.mutable_acme()->set_directory(url);
    settings.mutable_acme()->set_trusted_root(root_.chain);
    settings.mutable_acme()->set_email("ops@example.com");
    cluster_.Put(store::keys::kIngressSettings, settings);
  }

  // Runs the machine's issuer once, and returns whether it made an attempt.
  bool RunIssuer(const std::string& machine) {
    certificates::AcmeIssuer issuer(
        *cluster_.mirror, {.machine_id = "id-" + machine,
                           .now = [this] { return now_; },
                           .await_served =
                               [this](const std::string& token, const Cancellation&) {
                                 Served();
                                 challenges_ +=
                                     served_.challenges[token].starts_with(token + ".") ? 1 : 0;
                               }});
    return host_->Run([&] {
      return issuer.Reconcile(hostnames_, Cancellation::Never()).value();
    }) == absl::ZeroDuration();
  }

  // Returns the cache's description of the site, after checking that it matches what is served.
  Entry Served() {
    const auto selection = cache_->Refresh(*cluster_.mirror, hostnames_, now_);
    served_ = selection.served;
    const v1::InspectIngressResponse& response = selection.description;
    const std::string file = served_.by_hostname[kSite];
    EXPECT_TRUE(tls::MatchesHostnameAndKey({file, file}, kSite));
    EXPECT_EQ(tls::DescribeCertificate(file).value().fingerprint,
              response.certificates(0).fingerprint());
    return response.certificates(0);
  }

  absl::Time now_ = absl::Now();
  const tls::ChainAndKey root_ = tls::GenerateSiteAuthority("root", now_);
  certificates::SecureHostnames hostnames_ = {{kSite, {}}};
  FakeCluster cluster_{2};
  std::unique_ptr<Sandbox> host_;
  std::optional<Child> pebble_;
  std::optional<certificates::CertificateCache> cache_;
  routes::Certificates served_;
  int challenges_ = 0;
};

TEST_F(CertificatesTest, EachMachineIssuesAndRenewsInternalCertificates) {
  EXPECT_FALSE(RunIssuer("m1"));
  const Entry first = Served();
  EXPECT_TRUE(first.internal());
  EXPECT_EQ(first.state(), Entry::STATE_VALID);
  now_ += absl::Hours(24 * 50);
  EXPECT_EQ(Served().fingerprint(), first.fingerprint());
  now_ += absl::Hours(24 * 10);
  EXPECT_NE(Served().fingerprint(), first.fingerprint());

  SetDirectory(kPebble);
  hostnames_[kSite].acme = false;
  EXPECT_FALSE(RunIssuer("m1"));
  EXPECT_TRUE(cache_->Refresh(*cluster_.mirror, {}, now_).served.by_hostname.empty());
}

TEST_F(CertificatesTest, ACertificateIsObtainedOnceRenewedInItsLastThirdAndDeletedWhenUnused) {
  SetDirectory(kPebble);
  EXPECT_TRUE(RunIssuer("m1"));
  const Entry first = Served();
  EXPECT_EQ(first.problem(), "");
  EXPECT_THAT(first.issuer(), HasSubstr("Pebble"));
  EXPECT_EQ(challenges_, 1);
  const absl::Duration lifetime = FromProto(first.expires_at()) - now_;
  now_ += lifetime * 0.6;
  EXPECT_FALSE(RunIssuer("m2"));
  now_ += lifetime * 0.1;
  EXPECT_TRUE(RunIssuer("m2"));
  EXPECT_NE(Served().fingerprint(), first.fingerprint());
  EXPECT_FALSE(RunIssuer("m1"));

  const auto kept = [&] { return cluster_.View().certificates.rows.contains(kSite); };
  now_ += lifetime * 0.2;
  hostnames_.clear();
  RunIssuer("m1");
  EXPECT_TRUE(kept());
  now_ += lifetime;
  RunIssuer("m1");
  EXPECT_FALSE(kept());
}

TEST_F(CertificatesTest, FailuresBackOffUntilTheSettingsAreSavedAgainAndNeverCostACertificate) {
  SetDirectory("https://localhost:1/dir");
  for (const int seconds : {15, 60, 240, 960, 3600, 3600}) {
    EXPECT_TRUE(RunIssuer("m1"));
    now_ += absl::Seconds(seconds - 1);
    EXPECT_FALSE(RunIssuer("m2"));
    now_ += absl::Seconds(1);
  }
  EXPECT_TRUE(RunIssuer("m1"));
  EXPECT_EQ(Served().state(), Entry::STATE_FAILED);
  EXPECT_THAT(Served().problem(), HasSubstr("https://localhost:1/dir"));

  SetDirectory(kPebble);
  EXPECT_TRUE(RunIssuer("m2"));
  SetDirectory("https://localhost:1/dir");
  EXPECT_TRUE(RunIssuer("m2"));
  EXPECT_EQ(Served().state(), Entry::STATE_VALID);
  EXPECT_FALSE(Served().internal());
  EXPECT_NE(Served().problem(), "");
}

TEST_F(CertificatesTest, AnAddedCertificateStopsOrdersUntilAnHourBeforeItsEnd) {
  SetDirectory(kPebble);
  ASSERT_OK_AND_ASSIGN(const tls::ChainAndKey own,
                       tls::IssueSiteCertificate(root_, "*.example.com", now_));
  v1::AddCertificateRequest request;
  request.set_chain(own.chain + own.key);
  ASSERT_OK_AND_ASSIGN(const auto added,
                       certificates::AddCertificate(*cluster_.mirror, request, {}, now_));
  now_ = FromProto(added.expires_at()) - absl::Minutes(61);
  EXPECT_FALSE(RunIssuer("m1"));
  now_ += absl::Minutes(2);
  EXPECT_TRUE(RunIssuer("m1"));
  EXPECT_EQ(Served().fingerprint(), added.fingerprint());
  now_ += absl::Hours(1);
  EXPECT_THAT(Served().issuer(), HasSubstr("Pebble"));
}

TEST_F(CertificatesTest, AnotherMachineTakesOverOnceTheIssuingMachineIsLost) {
  SetDirectory(kPebble);
  v1::CertificateRecord record;
  record.set_obtainer("id-m1");
  *record.mutable_hold_until() = ToProto(now_ + absl::Minutes(5));
  cluster_.Put(store::keys::kCertificates + kSite, record);
  EXPECT_FALSE(RunIssuer("m2"));
  EXPECT_EQ(Served().state(), Entry::STATE_PENDING);
  cluster_.Delete(store::keys::kLive + "id-m1");
  EXPECT_TRUE(RunIssuer("m2"));
  EXPECT_EQ(Served().state(), Entry::STATE_VALID);
}

}  // namespace
}  // namespace uc::testing
