// Tests the checks of x-http that the daemon repeats for specs that no Compose file gave.
#include "resolver/http_options.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "resolver/port_syntax.h"
#include "resolver/validate.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

// Returns the error for a service with one site and the fields in `more`, or an empty text.
std::string SiteError(const std::string& more) {
  v1::ServiceSpec spec;
  spec.mutable_container()->set_image("app");
  *spec.add_ports() = ParsePort("a.test:80").value();
  UC_CHECK(google::protobuf::TextFormat::MergeFromString(more, &spec));
  return std::string(ValidateSpec(spec).message());
}

TEST(HttpOptions, EachBadValueIsRefusedWithItsKey) {
  const std::string redirect = "ports { mode: MODE_REDIRECT protocol: PROTOCOL_HTTPS ";
  const std::pair<std::string, std::string> cases[] = {
      {"http { basic_auth {} }", "x-http.basic_auth: it has no line"},
      {"http { basic_auth { secret: 'a/b' } }", "x-http.basic_auth: invalid name"},
      {"http { basic_auth { secret: 's' users: 'ann' } }", "the secret s: line 1 is not USER"},
      {"http { allow: '10.0.0.0/33' }", "x-http.allow"},
      {"http { rate_limit { period { seconds: 1 } } }", "the number of requests"},
      {"http { rate_limit { requests: 1 } }", "the period"},
      {"http { max_body_bytes: 2000000000000 }", "x-http.max_body"},
      {"http { response_timeout {} }", "x-http.timeout"},
      {"http { stream_timeout { seconds: 604801 } }", "x-http.stream_timeout"},
      {"http { hold { seconds: 601 } }", "x-http.hold: must be from 0 to 10m"},
      {"http { drain { seconds: -1 } }", "x-http.drain"},
      {"http { strip_prefix: true }", "no port has a path"},
      {"http { headers { key: 'A B' value: 'c' } }", "is not a header's name"},
      {R"(http { headers { key: 'A' value: 'b\r\nC: d' } })", "one line of printable ASCII"},
      {"http { headers { key: 'Content-length' } }", "up to the ingress"},
      {"http { headers { key: 'A' } headers { key: 'a' } }", "is given twice"},
      {"http { headers { key: 'A' value: '" + std::string(4096, 'a') + "' } }", "4 KiB"},
      {"ports { protocol: PROTOCOL_HTTP container_port: 1 path: '/a/' }", "as \"/a\""},
      {"ports { protocol: PROTOCOL_HTTP container_port: 1 path: 'a' }", "start with a slash"},
      {redirect + "hostname: 'b.test' redirect_to: 'c.test' }", "leads to no site"},
      {redirect + "hostname: 'a.test' redirect_to: 'a.test' }", "to itself"},
      {redirect + "hostname: 'b.test' redirect_to: 'a.test' path: '/a' }", "can have a path"}};
  for (const auto& [more, error] : cases)
    EXPECT_THAT(SiteError(more), ::testing::HasSubstr(error)) << more;
  EXPECT_EQ(SiteError("http { hold {} drain {} basic_auth { secret: 's' } allow: 'fd00::/8' }"),
            "");
}

TEST(BasicAuthUsers, AreReadAsAnEditorSavesThem) {
  EXPECT_THAT(ParseBasicAuthUsers("\xEF\xBB\xBF# staff\r\nann:a:b c\r\n\r\nbo:$ecret \r\n").value(),
              ::testing::ElementsAre("ann:a:b c", "bo:$ecret"));
}

TEST(BasicAuthUsers, AnErrorGivesTheLineAndNoneOfItsText) {
  const std::pair<std::string, std::string> cases[] = {{"hunter2", "is not USER:PASSWORD"},
                                                       {":hunter2", "is not USER:PASSWORD"},
                                                       {"ann: hunter2", "has a space"},
                                                       {"ann:hunter2\xE9", "is not UTF-8"},
                                                       {"ann:$2y$05$hunter2", "holds a password"},
                                                       {"ann:$apr1$hunter2", "holds a password"},
                                                       {"ann:{SHA}hunter2", "holds a password"},
                                                       {"ann:hunter2\tx", "holds a control"}};
  for (const auto& [line, error] : cases) {
    const std::string message(ParseBasicAuthUsers("bo:pw\n" + line).status().message());
    EXPECT_THAT(message, ::testing::StartsWith("line 2 " + error));
    EXPECT_THAT(message, ::testing::Not(::testing::HasSubstr("hunter2")));
  }
}

TEST(BasicAuthUsers, ReadBackWhatTheyWereReadAs) {
  const char* const pieces[] = {"a:b", "c", ":", " ", "\n", "\r\n", "#", "$6$"};
  std::mt19937 random(4);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string text;
    for (int n = random() % 6; n >= 0; --n) text += pieces[random() % std::size(pieces)];
    const auto users = ParseBasicAuthUsers(text);
    if (!users.ok()) continue;
    ++accepted;
    std::string normal;
    for (const std::string& user : *users) absl::StrAppend(&normal, user, "\n");
    ASSERT_EQ(ParseBasicAuthUsers(normal), users) << text;
  }
  EXPECT_GT(accepted, 200);
}

}  // namespace
}  // namespace uc
