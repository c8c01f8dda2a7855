#include "tests/base/fakes/testing.h"
#include "tests/tools/uc-aws/api/fakes/fake_aws.h"
#include "tools/uc-aws/api/json.h"
#include "tools/uc-aws/resources/apply.h"

namespace uc::aws {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::Not;
using testing::StatusIs;
using Code = absl::StatusCode;
using Lines = std::vector<std::string>;

TEST(NamesTest, AreValidFitAndDiffer) {
  EXPECT_EQ(QueueName("shop.example.com"), "shop-example-com-nth");
  EXPECT_EQ(RuleName("shop.example.com", "ASGLifecycle"), "shop.example.com-ASGLifecycle");
  const std::string forty(40, 'a');
  EXPECT_EQ(RuleName(forty, kRebalanceRule), forty + "-RebalanceRecommendation");
  std::set<std::string> seen;
  for (const std::string& name : {forty, forty + "b", forty + "c", forty + forty + "b",
                                  forty + forty + "c", std::string("a b"), std::string("a-b")}) {
    EXPECT_THAT(QueueName(name), MatchesRegex("[-_A-Za-z0-9]{1,76}-nth"));
    EXPECT_THAT(HookName({name + ".x", "id"}, kLaunching), MatchesRegex("[-_A-Za-z0-9]{1,255}"));
    for (const DesiredRule& rule : DesiredRules({.owner = {name}})) {
      EXPECT_THAT(rule.name, MatchesRegex("a[-._A-Za-z0-9]{1,63}"));
      EXPECT_EQ(rule.name.starts_with(forty + "-"), name.starts_with(forty)) << rule.name;
      EXPECT_TRUE(seen.insert(rule.name).second) << rule.name;
    }
  }
  EXPECT_NE(QueueName(forty + forty + "b"), QueueName(forty + forty + "c"));
  EXPECT_THAT(ValidateClusterName("a\"b"), StatusIs(Code::kInvalidArgument, "letters"));
}

TEST(IamTest, AllowsTheWatcherOnlyWhatItCalls) {
  const Json policy = ParseObject(IamPolicy({.cluster = "shop",
                                             .region = "us-gov-west-1",
                                             .account = "1",
                                             .groups = {"web*"},
                                             .apply = false}));
  EXPECT_EQ(policy["Statement"], Json::parse(R"([
    {"Effect": "Allow", "Resource": ["arn:aws-us-gov:sqs:us-gov-west-1:1:shop-nth"],
     "Action": ["sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ListQueueTags",
                "sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:DeleteMessage"]},
    {"Effect": "Allow", "Resource": [
       "arn:aws-us-gov:autoscaling:us-gov-west-1:1:autoScalingGroup:*:autoScalingGroupName/web${*}"],
     "Action": ["autoscaling:RecordLifecycleActionHeartbeat", "autoscaling:CompleteLifecycleAction"]},
    {"Effect": "Allow", "Resource": ["*"], "Action": ["autoscaling:DescribeLifecycleHooks"]}])"));
  EXPECT_THAT(IamPolicy({.cluster = "shop", .region = "r", .watch = false}),
              Not(HasSubstr("ReceiveMessage")));
}

// A fake AWS account and the resources that a cluster wants in it.
struct Account {
  Account() {
    aws.groups["web"];
    aws.groups["other"]["backup"] = {"other", "backup", kTerminating};
  }

  // Runs apply or destroy. Returns a line for each change, followed by the warnings.
  absl::StatusOr<Lines> Run(bool destroy = false) {
    UC_ASSIGN_OR_RETURN(const ObservedResources observed, Observe(aws, options.owner));
    UC_ASSIGN_OR_RETURN(const Changes changes, destroy ? PlanDestroy(options.owner, observed)
                                                       : PlanApply(options, observed));
    Lines lines;
    UC_RETURN_IF_ERROR(MakeChanges(aws, destroy ? ResourceOptions{options.owner} : options,
                                   observed, changes,
                                   [&](const Change& one) { lines.push_back(one.ToString()); }));
    lines.insert(lines.end(), changes.warnings.begin(), changes.warnings.end());
    return lines;
  }

  Queue& queue() { return aws.queues.at("shop-nth"); }
  Rule& rule(const std::string& kind = "ASGLifecycle") { return aws.rules.at("shop-" + kind); }
  Hook& hook() { return aws.groups.at("web").at("shop-id-terminate"); }

  FakeAws aws;
  ResourceOptions options = {.owner = {"shop", "id"}, .groups = {"web"}, .rebalance = true};
};

TEST(ApplyTest, MakesEverythingOnceAndDestroyTakesItAway) {
  Account account;
  const Lines made = account.Run().value();
  EXPECT_EQ(made.size(), 12);
  EXPECT_EQ(made.front(), "create queue shop-nth");
  EXPECT_EQ(made.back(), "create hook shop-id-terminate on web");
  EXPECT_EQ(account.hook().default_result, "CONTINUE");
  EXPECT_EQ(account.hook().timeout, absl::Seconds(300));
  EXPECT_EQ(account.queue().attributes.at("MessageRetentionPeriod"), "300");
  EXPECT_EQ(ParseObject(account.queue().attributes.at("Policy"))["Statement"], Json::parse(R"([{
    "Effect": "Allow", "Action": ["sqs:SendMessage"],
    "Principal": {"Service": ["events.amazonaws.com", "sqs.amazonaws.com"]},
    "Resource": ["arn:aws-cn:sqs:cn-north-1:123456789012:shop-nth"],
    "Condition": {"ArnLike": {"aws:SourceArn": ["arn:aws-cn:events:cn-north-1:123456789012:*",
                                                "arn:aws-cn:sqs:cn-north-1:123456789012:*"]}}}])"));
  EXPECT_THAT(account.Run().value(), IsEmpty());

  EXPECT_EQ(account.Run(true)->front(), "delete hook shop-id-terminate on web");
  EXPECT_TRUE(account.aws.queues.empty() && account.aws.rules.empty());
  EXPECT_EQ(account.aws.groups.at("other").size(), 1);
  EXPECT_THAT(account.Run(true).value(), IsEmpty());
}

TEST(ApplyTest, RepairsEachDriftAndFollowsEachOption) {
  const struct {
    std::function<void(Account&)> drift;
    Lines repair;
  } cases[] = {
      {[](Account& a) { a.queue().attributes["MessageRetentionPeriod"] = "60"; },
       {"update queue shop-nth (MessageRetentionPeriod)"}},
      {[](Account& a) { a.queue().attributes.erase("Policy"), a.queue().tags.erase(kNameTag); },
       {"update queue shop-nth (Policy, tags)"}},
      {[](Account& a) { a.queue().attributes["KmsMasterKeyId"] = "alias/aws/sqs"; },
       {"update queue shop-nth (KmsMasterKeyId, SqsManagedSseEnabled)"}},
      {[](Account& a) {
         Json policy = ParseObject(a.queue().attributes["Policy"]);
         Json& statement = policy["Statement"][0];
         statement["Action"] = "sqs:SendMessage";
         std::swap(statement["Principal"]["Service"][0], statement["Principal"]["Service"][1]);
         a.queue().attributes["Policy"] = policy.dump(1);
         a.rule().pattern = ParseObject(a.rule().pattern).dump(1);
         a.rule().tags["team"] = "theirs";
         a.rule().targets["theirs"];
       },
       {}},
      {[](Account& a) { a.rule().enabled = false, a.rule().pattern = "{}"; },
       {"update rule shop-ASGLifecycle (pattern, state)"}},
      {[](Account& a) { a.rule().tags.erase(kNameTag); }, {"update rule shop-ASGLifecycle (tags)"}},
      {[](Account& a) { a.rule().targets.clear(); }, {"create target of shop-ASGLifecycle"}},
      {[](Account& a) {
         a.rule().targets[kTargetId] = {"elsewhere", true};
       },
       {"update target of shop-ASGLifecycle (queue, input)"}},
      {[](Account& a) { a.hook().default_result = "ABANDON", a.hook().timeout *= 2; },
       {"update hook shop-id-terminate on web (default result, heartbeat timeout)"}},
      {[](Account& a) { a.options.groups = {"other"}; },
       {"delete hook shop-id-terminate on web", "create hook shop-id-terminate on other"}},
      {[](Account& a) { a.options.launch_hook = true; },
       {"update rule shop-ASGLifecycle (pattern)", "create hook shop-id-launch on web"}},
      {[](Account& a) { a.options.sns_topics = {"arn"}; }, {"update queue shop-nth (Policy)"}},
      {[](Account& a) { a.options.rebalance = false; },
       {"delete target of shop-RebalanceRecommendation",
        "delete rule shop-RebalanceRecommendation"}},
  };
  for (const auto& one : cases) {
    Account account;
    ASSERT_OK(account.Run());
    one.drift(account);
    EXPECT_THAT(account.Run().value(), ElementsAreArray(one.repair));
    EXPECT_THAT(account.Run().value(), IsEmpty());
  }
}

TEST(ApplyTest, ChangesNothingWhereItIsInDoubt) {
  const struct {
    std::function<void(Account&)> doubt;
    std::string error;
  } cases[] = {
      {[](Account& a) { a.options.groups.insert("gone"); }, "no Auto Scaling group gone"},
      {[](Account& a) { a.options.owner.id = "twin"; }, "queue shop-nth belongs to cluster id;"},
      {[](Account& a) { a.rule().tags.clear(); }, "rule shop-ASGLifecycle is not tagged"},

      {[](Account& a) {
         a.options.rebalance = false;
         a.aws.PutRule("shop-RebalanceRecommendation2", "{}", {}).IgnoreError();
       },
       "several rules match"},
  };
  for (const auto& one : cases) {
    Account account;
    ASSERT_OK(account.Run());
    one.doubt(account);
    account.aws.calls.clear();
    EXPECT_THAT(std::string(account.Run().status().message()), HasSubstr(one.error));
    EXPECT_THAT(account.aws.calls, ::testing::Each(MatchesRegex("(Get|List).*")));
  }
}

TEST(ApplyTest, DeletesNothingThatBelongsToSomeoneElse) {
  Account account;
  ASSERT_OK(account.Run());
  account.options.rebalance = false;
  account.rule(kRebalanceRule).tags[kOwnerTag] = "twin";
  EXPECT_THAT(account.Run().value(),
              ElementsAre("the rule shop-RebalanceRecommendation stays: it is not this cluster's"));

  account.options.owner.id = "third";
  EXPECT_THAT(account.Run(true).value(), ::testing::Each(HasSubstr(" stays: ")));

  account.options.owner.id = "id";
  account.rule().targets["theirs"];
  ASSERT_OK(account.Run(true));
  EXPECT_EQ(account.aws.rules.size(), 2);
  EXPECT_THAT(account.rule().targets, ElementsAre(::testing::Key("theirs")));
}

TEST(ApplyTest, LeavesWhatWasAppliedUnderAnotherName) {
  Account account;
  ASSERT_OK(account.Run());
  account.options.owner.name = "renamed";
  EXPECT_THAT(account.Run()->back(), HasSubstr("shop-id-terminate on web stays"));
  EXPECT_EQ(account.aws.groups.at("web").size(), 2);
  ASSERT_OK(account.Run(true));
  account.options.owner.name = "shop";
  EXPECT_THAT(account.Run().value(), IsEmpty());
}

TEST(ApplyTest, FinishesAfterFailingAtAnyCall) {
  for (const char* call :
       {"CreateQueue", "SetQueueAttributes", "PutRule", "PutTarget", "PutHook"}) {
    Account account;
    account.aws.faults[call] = absl::UnavailableError("Throttling");
    EXPECT_THAT(account.Run(), StatusIs(Code::kUnavailable, "could not create"));
    EXPECT_THAT(account.aws.groups.at("web"), IsEmpty());
    account.aws.faults.clear();
    EXPECT_THAT(account.Run().value(), Not(IsEmpty()));
    EXPECT_THAT(account.Run().value(), IsEmpty());
  }
}

}  // namespace
}  // namespace uc::aws
