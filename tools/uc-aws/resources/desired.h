// Describes the resources that a cluster wants in AWS: their names, their tags and their content.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/uc-aws/api/aws.h"

namespace uc::aws {

inline constexpr char kNameTag[] = "uc:cluster";
inline constexpr char kOwnerTag[] = "uc:cluster-id";
inline constexpr char kTargetId[] = "uc-aws";
inline constexpr char kRebalanceRule[] = "RebalanceRecommendation";
inline constexpr absl::Duration kHookTimeout = absl::Seconds(300);

// The cluster that owns resources in AWS. The resources are named after `name`, but only `id`
// proves ownership.
struct Owner {
  StringMap Tags() const { return {{kNameTag, name}, {kOwnerTag, id}}; }
  bool Owns(const StringMap& tags) const { return ValueOf(tags, kOwnerTag) == id; }
  // Returns whether the hook belongs to this cluster, under any of its names. Hooks take no tags,
  // so their names hold the cluster's id.
  bool OwnsHook(const std::string& hook) const;

  std::string name;
  std::string id;
};

// What the flags of `apply` ask for. The desired queue, rules and hooks all follow from it.
struct ResourceOptions {
  Owner owner;
  std::set<std::string> groups;
  bool launch_hook = false;
  bool rebalance = false;
  // The ARNs of the SNS topics that may send to the queue.
  std::set<std::string> sns_topics;
};

// Checks that `name` is valid as the value of a tag.
absl::Status ValidateClusterName(const std::string& name);

std::string QueueName(const std::string& cluster);
std::string RuleName(const std::string& cluster, const std::string& kind);
// `transition` is kTerminating or kLaunching.
std::string HookName(const Owner& owner, const std::string& transition);

struct DesiredRule {
  std::string name;
  // The rule's event pattern. It is empty if the rule is switched off, and so should not exist.
  std::string pattern;
};

// Returns the same five rules for any options, including a rule that is switched off.
std::vector<DesiredRule> DesiredRules(const ResourceOptions& options);
std::vector<Hook> DesiredHooks(const ResourceOptions& options);

// Returns the queue's attributes. The policy names the queue's ARN, so it is left out while
// `queue_arn` is empty.
StringMap DesiredQueueAttributes(const ResourceOptions& options, const std::string& queue_arn);

// The resources and the commands that an IAM policy is to allow.
struct PolicyScope {
  std::string cluster;
  std::string region;
  std::string account = "*";
  // The Auto Scaling groups to allow. An empty set allows any group.
  std::set<std::string> groups;
  // Whether to allow `plan`, `apply` and `destroy`.
  bool apply = true;
  bool watch = true;
};

// Returns, as JSON, the least-privilege IAM policy for `scope`.
std::string IamPolicy(const PolicyScope& scope);

}  // namespace uc::aws
