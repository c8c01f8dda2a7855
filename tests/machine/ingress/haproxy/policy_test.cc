// What the options of x-http and the maintenance page do.
#include "base/crypto.h"
#include "tests/machine/ingress/haproxy/haproxy_fixture.h"

namespace uc::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kStatusOnly[] = " -o /dev/null -w %{http_code}";

TEST_F(HaproxyTest, ALoginAndAnAllowedAddressAreBothNeededAndOtherSitesNeedNeither) {
  desired_.pools["open"].servers = {Replica(1)};
  desired_.routes[Http("open.test")] = {"open"};
  policy().allow = {"10.210.0.64/26", "2001:db8::/32"};
  policy().logins = {{Sha256Hex("ann:a b:c"), Sha256Hex("bob:x")}};
  ASSERT_OK(Publish());
  const std::string inside = "--interface 10.210.0.70 app.test/echo";
  EXPECT_THAT(Curl(inside + " -u 'ann:a b:c'"),
              AllOf(StartsWith("r1"), Not(HasSubstr("authorization"))));
  EXPECT_THAT(Curl(inside + " -i"), AllOf(HasSubstr(" 401 "), HasSubstr("Basic realm=")));
  EXPECT_EQ(Curl(inside + " -u ann:x" + kStatusOnly), "401");
  EXPECT_EQ(Curl(absl::StrCat("app.test -u bob:x", kStatusOnly)), "403");
  EXPECT_EQ(Curl("open.test"), "r1");
  const std::string shown = host_->Run([&] { return haproxy_->Describe().value().config; });
  EXPECT_THAT(shown, AllOf(HasSubstr("app.test:80/"), Not(HasSubstr(Sha256Hex("bob:x")))));

  policy().logins = std::vector<std::string>();
  ASSERT_OK(Publish());
  EXPECT_EQ(Curl(inside + " -u bob:x" + kStatusOnly), "401");
}

TEST_F(HaproxyTest, EachVisitorHasARateOfItsOwn) {
  policy().rate_requests = 3;
  policy().rate_period = absl::Hours(1);
  ASSERT_OK(Publish());
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Fetch("app.test"), "200 r1");
  EXPECT_THAT(Curl("-i app.test"), AllOf(HasSubstr(" 429 "), HasSubstr("retry-after: 3600")));
  EXPECT_EQ(Curl("--interface 10.210.0.70 app.test"), "r1");
}

TEST_F(HaproxyTest, ABodyOverTheLimitIsRefusedHoweverItIsSent) {
  const auto post = [&](size_t bytes, const std::string& flags) {
    const std::string file = host_->scratch().path() + "/body";
    EXPECT_OK(WriteFileAtomically(file, std::string(bytes, 'x')));
    return Curl(absl::StrCat("app.test --data-binary @", file, kStatusOnly, flags));
  };
  const std::string chunked = " -H Transfer-Encoding:chunked";
  policy().max_body_bytes = 1000;
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test"), "200 r1");
  for (const std::string& flags : {std::string(), chunked}) {
    EXPECT_EQ(post(1000, flags), "200");
    EXPECT_EQ(post(1001, flags), "413");
  }
  policy().max_body_bytes = 100'000;
  ASSERT_OK(Publish());
  EXPECT_EQ(post(100'000, ""), "200");
  EXPECT_EQ(post(100'001, ""), "413");
  EXPECT_EQ(post(5000, chunked), "200");
  EXPECT_EQ(post(100'001, chunked), "411");
  EXPECT_EQ(post(100'001, chunked + " -H Upgrade:websocket"), "411");
}

TEST_F(HaproxyTest, HeaderValuesStayText) {
  const std::vector<std::string> values = {R"(default-src 'self'; a="b"  c)", "%[src] %ci 100%",
                                           R"($HOME ${HOME} $FOLDER $0 \n \x41 # if FALSE)",
                                           "caf\xc3\xa9"};
  for (size_t i = 0; i < values.size(); ++i) policy().headers[absl::StrCat("X-$#", i)] = values[i];
  policy().headers["Server"] = "";
  ASSERT_OK(Publish());
  const std::string response = Curl("-i app.test");
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_THAT(response, HasSubstr(absl::StrCat("\nx-$#", i, ": ", values[i], "\r\n")));
  EXPECT_THAT(response, Not(HasSubstr("server:")));
}

TEST_F(HaproxyTest, AStickyVisitorStaysUntilItsReplicaGoes) {
  const auto second = Serve(2);
  app().servers.push_back(Replica(2));
  policy().sticky = true;
  ASSERT_OK(Publish());
  const std::string jar = host_->scratch().path() + "/cookies";
  const std::string visit = absl::StrCat("app.test -b ", jar, " -c ", jar);
  const std::string chosen = Curl(visit);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Curl(visit), chosen);
  EXPECT_THAT(Curl(visit + " -i"), Not(HasSubstr("set-cookie")));

  app().servers = {Replica(chosen == "r1" ? 2 : 1)};
  ASSERT_OK(Publish());
  const std::string other = Curl(visit);
  EXPECT_THAT(other, AllOf(StartsWith("r"), Not(chosen)));
  app().servers = {Replica(1), Replica(2)};
  ASSERT_OK(Publish());
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Curl(visit), other);
}

TEST_F(HaproxyTest, ASilentReplicaTimesOutButAHeldRequestDoesNot) {
  policy().response_timeout = absl::Milliseconds(300);
  ASSERT_OK(Publish());
  EXPECT_THAT(Fetch("app.test", "/hold"), StartsWith("504 "));
  app().servers = {};
  app().hold = absl::Milliseconds(900);
  ASSERT_OK(Publish());
  EXPECT_THAT(Fetch("app.test"), StartsWith("503 "));
}

TEST_F(HaproxyTest, TheMaintenancePageIsShownToAllButThoseLetThrough) {
  policy().maintenance.emplace();
  ASSERT_OK(Publish());
  EXPECT_THAT(Fetch("app.test"), AllOf(StartsWith("503 "), HasSubstr("Down for maintenance")));
  const std::string page = "%[src] $FOLDER\n" + std::string(250'000, 'x');
  policy().maintenance = {page, {"10.210.0.70"}};
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test", "/", "posted"), "503 " + page);
  EXPECT_EQ(Curl("--interface 10.210.0.70 app.test"), "r1");
  policy().maintenance.reset();
  ASSERT_OK(Publish());
  EXPECT_EQ(Fetch("app.test"), "200 r1");
}

}  // namespace
}  // namespace uc::testing
