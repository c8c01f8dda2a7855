// No test here opens a socket. tests/e2e/machines/test_aws.py tests the signatures, and the
// credentials that come from a server.
#include <deque>
#include <random>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"
#include "tools/uc-aws/api/aws.h"
#include "tools/uc-aws/api/transport.h"

namespace uc::aws {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::StatusIs;
using Code = absl::StatusCode;

const StringMap kLocal = {{"AWS_ENDPOINT_URL", "http://127.0.0.1:5000"},
                          {"AWS_EC2_METADATA_DISABLED", "true"}};

absl::StatusOr<HttpResponse> NoHttp(const HttpRequest& request) {
  ADD_FAILURE() << "asked " << request.url;
  return absl::InternalError("");
}

TEST(IniTest, ReadsWhatAwsToolsWrite) {
  const std::map<std::string, StringMap> expected = {
      {"default", {{"region", "eu-west-1"}, {"s3", ""}, {"key", "a=b#c"}}},
      {"profile my work", {{"indented", "1"}, {"too", "2"}}}};
  EXPECT_EQ(ParseIni("# c\n[default] ; c\r\nREGION = eu-west-1\r\ns3 =\n  region = nested\n"
                     "key=a=b#c\n\n[ profile  \"my work\" ]\n  indented = 1\n  too = 2")
                .value(),
            expected);
  for (const char* text : {"\nkey = s3cret", "[a]\ns3cret", "\n[s3cret", "[a]\n= s3cret"}) {
    EXPECT_THAT(ParseIni(text), StatusIs(Code::kInvalidArgument, "line 2"));
    EXPECT_THAT(std::string(ParseIni(text).status().message()), Not(HasSubstr("s3cret")));
  }
}

TEST(IniTest, GivesBackAnySettingsThatAreWrittenOut) {
  std::mt19937 random(1);
  const auto word = [&](const std::string& letters) {
    std::string text = "k";
    for (size_t i = random() % 6; i > 0; --i) text += letters[random() % letters.size()];
    return text + "k";
  };
  for (int round = 0; round < 300; ++round) {
    std::map<std::string, StringMap> sections;
    std::string text;
    for (size_t i = random() % 4; i > 0; --i) {
      const std::string name = word("ab=#[");
      absl::StrAppend(&text, "[", name, "]\n");
      StringMap& section = sections[name];
      for (size_t j = random() % 4; j > 0; --j) {
        const std::string key = word("ab_]");
        section[key] = word("aB =#;[]\"");
        absl::StrAppend(&text, key, random() % 2 ? "=" : " = ", section[key],
                        random() % 2 ? "\n" : "\r\n; c\n");
      }
    }
    ASSERT_EQ(ParseIni(text).value(), sections) << text;
  }
}

TEST(ConfigTest, ARegionHasAPartitionAndSettingsHaveAnEndpoint) {
  EXPECT_THAT((std::vector{PartitionOf("eu-west-1"), PartitionOf("cn-north-1"),
                           PartitionOf("us-gov-west-1"), PartitionOf("us-isob-east-1")}),
              ElementsAre("aws", "aws-cn", "aws-us-gov", "aws-iso-b"));
  EXPECT_THAT(EndpointOf({}, kSqs, "cn-north-1").value(),
              ::testing::EndsWith("sqs.cn-north-1.amazonaws.com.cn/"));
  Config config = {.environment = kLocal};
  config.environment["AWS_ENDPOINT_URL_EVENTBRIDGE"] = "http://127.0.0.1:5001/";
  EXPECT_EQ(EndpointOf(config, kSqs, "r").value(), "http://127.0.0.1:5000/");
  EXPECT_EQ(EndpointOf(config, kEventBridge, "r").value(), "http://127.0.0.1:5001/");
  config.environment["AWS_ENDPOINT_URL"] = "127.0.0.1:5000";
  EXPECT_THAT(EndpointOf(config, kSqs, "r"), StatusIs(Code::kInvalidArgument, "AWS_ENDPOINT_URL"));
}

TEST(CredentialsTest, TheFirstSourceThatIsSetUpDecides) {
  const auto keys = [](const std::string& id) {
    return "aws_access_key_id = " + id + "\naws_secret_access_key = s3cret\n";
  };
  const auto process = [](const std::string& fields) {
    return R"(credential_process = echo '{"AccessKeyId": "process", "SecretAccessKey": "s3cret", )" +
           fields + "}'\n";
  };
  const StringMap in_environment = {{"AWS_ACCESS_KEY_ID", "environment"},
                                    {"AWS_SECRET_ACCESS_KEY", "s3cret"}};
  const struct {
    StringMap environment;
    std::string flag, credentials, config, expected;
  } cases[] = {
      {in_environment, "", "[default]\n" + keys("file"), "", "environment"},
      {in_environment, "work", "[work]\n" + keys("file"), "", "file"},
      {{}, "", "[default]\n" + keys("file"), "[default]\n" + process(R"("Version": 1)"), "file"},
      {{}, "", "", "[default]\n" + keys("config") + process(R"("Version": 1)"), "process"},
      {{{"AWS_PROFILE", "work"}}, "", "", "[profile work]\n" + keys("config"), "config"},
      {{{"AWS_PROFILE", "work"}}, "", "[default]\n" + keys("file"), "", "no profile work"},
      {{{"AWS_ACCESS_KEY_ID", "half"}}, "", "[default]\n" + keys("file"), "", "takes both"},
      {{}, "", "[default]\n" + keys("file"), "[default]\nrole_arn = r", "role_arn in the profile"},
      {{}, "", "", "[default]\n" + process(R"("Version": 2)"), "Version must be 1"},
      {{}, "", "", "[default]\n" + process(R"("Version": 1, "Expiration": 5)"), "not a time"},
      {{}, "", "", "[default]\ncredential_process = echo s3cret; echo no >&2; exit 3", "3: no"},
      {{}, "", "", "[default]\ncredential_process = echo s3cret", "not a JSON object"},
      {{}, "", "", "", "no AWS credentials"},
  };
  for (const auto& one : cases) {
    const testing::ScratchFolder home;
    home.Write(".aws/credentials", one.credentials);
    home.Write(".aws/config", one.config);
    StringMap environment = one.environment;
    environment.insert(kLocal.begin(), kLocal.end());
    environment["HOME"] = home.path();
    const absl::StatusOr<Config> config = LoadConfig(environment, one.flag);
    const auto found = config.ok() ? FindCredentials(*config, NoHttp) : config.status();
    const std::string output = found.ok() ? found->key_id : std::string(found.status().message());
    EXPECT_THAT(output, HasSubstr(one.expected));
    EXPECT_EQ(found.ok(), output == one.expected) << output;
    EXPECT_THAT(output, Not(HasSubstr("s3cret")));
  }
}

TEST(CredentialsTest, TheRegionIsTheFlagsThenTheEnvironmentsThenTheProfiles) {
  Config config = {.environment = kLocal};
  EXPECT_THAT(FindRegion("", config, NoHttp), StatusIs(Code::kFailedPrecondition, "--region"));
  config.from_config_file["region"] = "a";
  EXPECT_EQ(FindRegion("", config, NoHttp).value(), "a");
  config.environment["AWS_REGION"] = "b";
  EXPECT_EQ(FindRegion("", config, NoHttp).value(), "b");
  EXPECT_EQ(FindRegion("c", config, NoHttp).value(), "c");
  EXPECT_THAT(FindRegion("c/d", config, NoHttp), StatusIs(Code::kInvalidArgument, "c/d"));
}

TEST(CredentialsTest, TheMetadataServiceGetsTheTimeThatIsSet) {
  Config config = {.environment = {{"AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1"}}};
  absl::Duration timeout;
  const Http http = [&](const HttpRequest& request) {
    timeout = request.timeout;
    return HttpResponse{.status = 200, .body = "r"};
  };
  for (const auto& [setting, seconds] : {std::pair("", 2), std::pair("30", 30)}) {
    config.environment["AWS_METADATA_SERVICE_TIMEOUT"] = setting;
    EXPECT_OK(FindRegion("", config, http));
    EXPECT_EQ(timeout, absl::Seconds(seconds));
  }
  config.environment["AWS_METADATA_SERVICE_TIMEOUT"] = "0";
  EXPECT_THAT(FindRegion("", config, http), StatusIs(Code::kInvalidArgument, "_TIMEOUT must"));
}

TEST(CredentialsTest, AreRenewedBeforeTheyExpireAndOutliveAFailingSource) {
  const auto at = [](int minutes) { return absl::UnixEpoch() + absl::Minutes(minutes); };
  absl::StatusOr<Credentials> next = Credentials{.key_id = "first", .expires = at(12)};
  CredentialCache cache([&] { return next; });
  EXPECT_EQ(cache.Get(at(0))->key_id, "first");
  next = Credentials{.key_id = "second", .expires = at(20)};
  EXPECT_EQ(cache.Get(at(6))->key_id, "first");
  EXPECT_EQ(cache.Get(at(7))->key_id, "second");
  next = absl::InvalidArgumentError("broken");
  EXPECT_EQ(cache.Get(at(19))->key_id, "second");
  EXPECT_THAT(cache.Get(at(20)), StatusIs(Code::kUnauthenticated, "broken"));
}

std::string XmlError(const std::string& code, const std::string& message = "why") {
  return absl::StrCat("<ErrorResponse><Error><Code>", code, "</Code><Message>", message,
                      "</Message></Error></ErrorResponse>");
}

TEST(ErrorTest, SaysWhetherToTryAgain) {
  const struct {
    int status;
    std::string body;
    Code code;
    std::string message;
  } cases[] = {
      {400, XmlError("Throttling"), Code::kUnavailable, "Throttling: why"},
      {400, XmlError("ValidationError"), Code::kInvalidArgument, "ValidationError: why"},
      {403, XmlError("SignatureDoesNotMatch", "a\ntoken"), Code::kUnauthenticated,
       "SignatureDoesNotMatch: a"},
      {400, R"({"__type": "com.amazonaws.sqs#QueueDoesNotExist", "message": "m"})", Code::kNotFound,
       "QueueDoesNotExist: m"},
      {400, R"({"__type": "RequestThrottled", "Message": "m"})", Code::kUnavailable,
       "RequestThrottled: m"},
      {400, R"({"__type": "AccessDeniedException", "message": "\u001b"})", Code::kPermissionDenied,
       "AccessDeniedException: ?"},
      {503, "<html>", Code::kUnavailable, "HTTP 503"},
      {404, "", Code::kFailedPrecondition, "HTTP 404"},
  };
  for (const auto& one : cases)
    EXPECT_EQ(ErrorOf({.status = one.status, .body = one.body}),
              absl::Status(one.code, one.message));
}

class AwsTest : public ::testing::Test {
 protected:
  void Reply(const std::string& body, int status = 200) {
    replies_.push_back({.status = status, .body = body});
  }

  std::deque<HttpResponse> replies_;
  std::vector<std::string> sent_;
  int lookups_ = 0;
  Transport transport_{{.config = {.environment = kLocal},
                        .region = "eu-west-1",
                        .http = [this](const HttpRequest& request) -> absl::StatusOr<HttpResponse> {
                          sent_.push_back(request.body);
                          if (replies_.empty()) return absl::InternalError("no reply is left");
                          const HttpResponse reply = replies_.front();
                          replies_.pop_front();
                          return reply;
                        },
                        .retry = [](int tries) { return tries < 3; }},
                       [this] {
                         return Credentials{absl::StrCat(++lookups_), "secret"};
                       }};
  std::unique_ptr<Aws> aws_ = MakeAws(transport_);
};

TEST_F(AwsTest, ReadsEveryPageThroughThrottling) {
  const auto page = [](const std::string& name, const std::string& token) {
    return absl::StrCat("<R><DescribeAutoScalingGroupsResult><AutoScalingGroups><member>",
                        "<AutoScalingGroupName>", name, "</AutoScalingGroupName></member>",
                        "</AutoScalingGroups><NextToken>", token,
                        "</NextToken></DescribeAutoScalingGroupsResult></R>");
  };
  Reply(page("a&amp;b", "t&amp;1"));
  Reply(XmlError("Throttling"), 400);
  Reply(page("c", ""));
  EXPECT_THAT(aws_->ListGroups().value(), ElementsAre("a&b", "c"));
  EXPECT_THAT(sent_.back(), HasSubstr("&NextToken=t%261"));

  Reply(R"({"Rules": [], "NextToken": "1"})");
  Reply(R"({"Rules": [{"Name": "r", "State": "DISABLED"}]})");
  Reply(R"({"Tags": [{"Key": "k", "Value": "v"}]})");
  Reply(R"({"Targets": [{"Id": "1"}], "NextToken": "2"})");
  Reply(R"({"Targets": [{"Id": "2", "InputPath": "$.detail"}]})");
  const Rule rule = aws_->ListRules("r").value().at(0);
  EXPECT_FALSE(rule.enabled);
  EXPECT_EQ(rule.tags, (StringMap{{"k", "v"}}));
  EXPECT_TRUE(!rule.targets.at("1").transforms_input && rule.targets.at("2").transforms_input);

  Reply(page("a", "again"));
  Reply(page("a", "again"));
  EXPECT_THAT(aws_->ListGroups(), StatusIs(Code::kDataLoss, "do not end"));
}

TEST_F(AwsTest, DoesNotTakeAFailureForASuccess) {
  Reply(R"({"FailedEntryCount": 1, "FailedEntries": [{"ErrorCode": "Full"}]})");
  EXPECT_THAT(aws_->PutTarget("r", "id", "arn"), StatusIs(Code::kFailedPrecondition, "Full"));
  Reply("<html>a portal</html>");
  EXPECT_THAT(aws_->ListHooks("g"), StatusIs(Code::kDataLoss, "DescribeLifecycleHooks"));
  Reply("<html>a portal</html>");
  EXPECT_THAT(aws_->ListRules("r"), StatusIs(Code::kDataLoss, "ListRules"));
  for (int i = 0; i < 3; ++i) Reply("", 500);
  EXPECT_THAT(aws_->DeleteRule("r"), StatusIs(Code::kUnavailable, "HTTP 500"));
}

TEST_F(AwsTest, LooksForCredentialsAgainOnceTheyAreRefused) {
  Reply(XmlError("ExpiredToken"), 403);
  Reply("");
  EXPECT_THAT(aws_->Heartbeat({"g", "h", "i-1"}), StatusIs(Code::kUnauthenticated, "Expired"));
  EXPECT_OK(aws_->Complete({"a b&c", "h", "i-1", "t"}, "CONTINUE"));
  EXPECT_EQ(lookups_, 2);
  EXPECT_EQ(sent_.back(),
            "Action=CompleteLifecycleAction&Version=2011-01-01&AutoScalingGroupName=a%20b%26c&"
            "InstanceId=i-1&LifecycleActionResult=CONTINUE&LifecycleActionToken=t&"
            "LifecycleHookName=h");
}

}  // namespace
}  // namespace uc::aws
