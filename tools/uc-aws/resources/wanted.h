// The resources that a cluster wants in AWS: their names, their marks and their content.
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

struct Owner {
  Strings Tags() const { return {{kNameTag, name}, {kOwnerTag, id}}; }
  bool Owns(const Strings& tags) const { return ValueOf(tags, kOwnerTag) == id; }
  // Hooks take no tags, so their names hold the id. This is true under any name of the cluster.
  bool OwnsHook(const std::string& hook) const;

  std::string name;
  std::string id;
};

struct Wish {
  Owner owner;
  std::set<std::string> groups;
  bool launch_hook = false;
  bool rebalance = false;
  // The ARNs of those that may send to the queue.
  std::set<std::string> sns_topics;
};

// It must do as a tag's value.
absl::Status ValidateClusterName(const std::string& name);

std::string QueueName(const std::string& cluster);
std::string RuleName(const std::string& cluster, const std::string& kind);
// `transition` is kTerminating or kLaunching.
std::string HookName(const Owner& owner, const std::string& transition);

struct WantedRule {
  std::string name;
  // Empty if it is switched off.
  std::string pattern;
};

// Always the same five.
std::vector<WantedRule> WantedRules(const Wish& wish);
std::vector<Hook> WantedHooks(const Wish& wish);

// The policy names the queue's ARN, so before there is one it is left out.
Strings WantedQueueAttributes(const Wish& wish, const std::string& queue_arn);

struct PolicyScope {
  std::string cluster;
  std::string region;
  std::string account = "*";
  // None means any.
  std::set<std::string> groups;
  // For plan, apply and destroy.
  bool apply = true;
  bool watch = true;
};

// The least IAM policy for those commands, as JSON.
std::string IamPolicy(const PolicyScope& scope);

}  // namespace uc::aws
