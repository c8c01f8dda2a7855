#include "tools/uc-aws/resources/desired.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/crypto.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

constexpr size_t kMaxRuleName = 64;
constexpr size_t kMaxRuleStem = 40;
// A queue's name has at most 80 characters, including the suffix "-nth".
constexpr size_t kMaxQueueStem = 76;
constexpr size_t kHashDigits = 6;

using Words = std::vector<std::string>;

std::string ReplaceDisallowed(std::string name, absl::string_view punctuation) {
  for (char& c : name) {
    if (!absl::ascii_isalnum(c) && !absl::StrContains(punctuation, c)) c = '-';
  }
  return name;
}

// Appends a hash of the whole name, so that two names that were truncated alike still differ.
std::string WithHashSuffix(const std::string& stem, const std::string& whole) {
  return absl::StrCat(stem, "-", Sha256Hex(whole).substr(0, kHashDigits));
}

std::string RuleStem(const std::string& cluster) {
  const std::string stem = ReplaceDisallowed(cluster, ".-_").substr(0, kMaxRuleStem);
  return stem == cluster ? stem : WithHashSuffix(stem, cluster);
}

std::string HookSuffix(const std::string& id, const std::string& transition) {
  return absl::StrCat("-", id, transition == kLaunching ? "-launch" : "-terminate");
}

std::string Pattern(const std::string& source, const Words& types, const Json& detail = nullptr) {
  Json pattern = {{"source", Words{source}}, {"detail-type", types}};
  if (!detail.is_null()) pattern["detail"] = detail;
  return Dump(pattern);
}

Json Allow(const Words& actions, const Words& resources) {
  return {{"Effect", "Allow"}, {"Action", actions}, {"Resource", resources}};
}

Json Document(const Json::array_t& statements) {
  return {{"Version", "2012-10-17"}, {"Statement", statements}};
}

std::string QueuePolicy(const ResourceOptions& options, const std::string& queue_arn) {
  Json::array_t statements;
  const auto admit = [&](const Words& services, const Words& sources) {
    Json& statement = statements.emplace_back(Allow({"sqs:SendMessage"}, {queue_arn}));
    statement["Principal"]["Service"] = services;
    statement["Condition"]["ArnLike"]["aws:SourceArn"] = sources;
  };
  // The ARN is arn:PARTITION:sqs:REGION:ACCOUNT:NAME. Whoever can send to the queue can drain
  // machines, so EventBridge and SQS may send only on behalf of this account.
  Words parts = absl::StrSplit(queue_arn, ':');
  parts.resize(6);
  const auto own = [&](const char* service) {
    return absl::StrCat("arn:", parts[1], ":", service, ":", parts[3], ":", parts[4], ":*");
  };
  admit({"events.amazonaws.com", "sqs.amazonaws.com"}, {own("events"), own("sqs")});
  if (!options.sns_topics.empty())
    admit({"sns.amazonaws.com"}, Words(options.sns_topics.begin(), options.sns_topics.end()));
  return Dump(Document(statements));
}

}  // namespace

bool Owner::OwnsHook(const std::string& hook) const {
  return absl::EndsWith(hook, HookSuffix(id, kTerminating)) ||
         absl::EndsWith(hook, HookSuffix(id, kLaunching));
}

absl::Status ValidateClusterName(const std::string& name) {
  if (!name.empty() && name.size() <= 256 && ReplaceDisallowed(name, " _.:/=+-@") == name)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a cluster's name has 1 to 256 letters, digits, spaces and characters of \"_.:/=+-@\"");
}

std::string QueueName(const std::string& cluster) {
  const std::string stem = ReplaceDisallowed(cluster, "-_");
  if (stem.size() <= kMaxQueueStem) return stem + "-nth";
  return WithHashSuffix(stem.substr(0, kMaxQueueStem - kHashDigits - 1), cluster) + "-nth";
}

std::string RuleName(const std::string& cluster, const std::string& kind) {
  // Even after a hashed stem, 16 characters of the kind fit, and the five kinds differ within them.
  return absl::StrCat(RuleStem(cluster), "-", kind).substr(0, kMaxRuleName);
}

std::string HookName(const Owner& owner, const std::string& transition) {
  return ReplaceDisallowed(RuleStem(owner.name), "-_") + HookSuffix(owner.id, transition);
}

std::vector<DesiredRule> DesiredRules(const ResourceOptions& options) {
  Words actions = {"EC2 Instance-terminate Lifecycle Action"};
  if (options.launch_hook) actions.emplace_back("EC2 Instance-launch Lifecycle Action");
  const auto named = [&](const char* kind) { return RuleName(options.owner.name, kind); };
  return {
      {named("ASGLifecycle"), Pattern("aws.autoscaling", actions)},
      {named("SpotInterruption"), Pattern("aws.ec2", {"EC2 Spot Instance Interruption Warning"})},
      {named("InstanceStateChange"),
       Pattern("aws.ec2", {"EC2 Instance State-change Notification"})},
      {named("InstanceScheduledChange"),
       Pattern("aws.health", {"AWS Health Event"},
               {{"service", Words{"EC2"}}, {"eventTypeCategory", Words{"scheduledChange"}}})},
      {named(kRebalanceRule),
       options.rebalance ? Pattern("aws.ec2", {"EC2 Instance Rebalance Recommendation"}) : ""}};
}

std::vector<Hook> DesiredHooks(const ResourceOptions& options) {
  std::vector<Hook> hooks;
  for (const std::string& group : options.groups) {
    const auto add = [&](const char* transition) {
      hooks.push_back(
          {group, HookName(options.owner, transition), transition, "CONTINUE", kHookTimeout});
    };
    add(kTerminating);
    if (options.launch_hook) add(kLaunching);
  }
  return hooks;
}

StringMap DesiredQueueAttributes(const ResourceOptions& options, const std::string& queue_arn) {
  StringMap attributes = {{"MessageRetentionPeriod", "300"}, {"DelaySeconds", "0"}};
  if (!queue_arn.empty()) attributes["Policy"] = QueuePolicy(options, queue_arn);
  return attributes;
}

std::string IamPolicy(const PolicyScope& scope) {
  const auto arn = [&](const char* service, const std::string& resource) {
    return absl::StrCat("arn:", PartitionOf(scope.region), ":", service, ":", scope.region, ":",
                        scope.account, ":", resource);
  };
  const auto add = [](Words& words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  Words on_queue = {"sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ListQueueTags"};
  Words on_groups;
  // IAM cannot restrict these actions to a resource.
  Words on_any = {"autoscaling:DescribeLifecycleHooks"};
  if (scope.apply) {
    add(on_queue, {"sqs:CreateQueue", "sqs:SetQueueAttributes", "sqs:TagQueue", "sqs:DeleteQueue"});
    add(on_groups, {"autoscaling:PutLifecycleHook", "autoscaling:DeleteLifecycleHook"});
    add(on_any, {"autoscaling:DescribeAutoScalingGroups", "events:ListRules"});
  }
  if (scope.watch) {
    add(on_queue, {"sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:DeleteMessage"});
    add(on_groups,
        {"autoscaling:RecordLifecycleActionHeartbeat", "autoscaling:CompleteLifecycleAction"});
  }
  const std::string any_group = arn("autoscaling", "autoScalingGroup:*:autoScalingGroupName/");
  Words groups;
  for (const std::string& group : scope.groups) {
    groups.push_back(any_group +
                     absl::StrReplaceAll(group, {{"*", "${*}"}, {"?", "${?}"}, {"$", "${$}"}}));
  }
  if (groups.empty()) groups = {any_group + "*"};
  Json::array_t statements = {Allow(on_queue, {arn("sqs", QueueName(scope.cluster))}),
                              Allow(on_groups, groups), Allow(on_any, {"*"})};
  if (scope.apply) {
    Words rules;
    for (const DesiredRule& rule : DesiredRules({.owner = {.name = scope.cluster}}))
      rules.push_back(arn("events", "rule/" + rule.name + "*"));
    statements.push_back(Allow(
        {"events:ListTagsForResource", "events:ListTargetsByRule", "events:PutRule",
         "events:TagResource", "events:PutTargets", "events:RemoveTargets", "events:DeleteRule"},
        rules));
  }
  return Dump(Document(statements), 2);
}

}  // namespace uc::aws
