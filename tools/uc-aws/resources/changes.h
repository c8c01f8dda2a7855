// Computes the changes that take AWS from what is there to what a cluster wants. Nothing here calls
// AWS.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/uc-aws/resources/desired.h"

namespace uc::aws {

// The resources that exist in AWS under the cluster's names, whoever owns them.
struct ObservedResources {
  std::optional<Queue> queue;
  // The rules whose names start with the name of one of the five desired rules.
  std::vector<Rule> rules;
  // All Auto Scaling groups in the region, and all their hooks.
  std::set<std::string> groups;
  std::vector<Hook> hooks;
};

// The creation, update or deletion of one resource.
struct Change {
  enum class Action : uint8_t { kCreate, kUpdate, kDelete };
  enum class Resource : uint8_t { kQueue, kRule, kTarget, kHook };

  std::string ActionName() const;
  std::string ResourceName() const;
  // Returns a line such as "update rule shop-ASGLifecycle (pattern, state)".
  std::string ToString() const;

  Action action;
  Resource resource;
  // The resource's name. For a target, this is the name of its rule.
  std::string name;
  // The Auto Scaling group, if the resource is a hook.
  std::string group;
  // The properties that differ, if the action is an update.
  std::vector<std::string> drift;
};

struct Changes {
  // The changes, in the order in which to make them. The order ensures that no hook holds an
  // instance while its events cannot reach the queue.
  std::vector<Change> steps;
  // One line for each resource that is left alone, with the reason.
  std::vector<std::string> warnings;
};

// Returns the changes that `apply` makes. Fails if a group does not exist, or if a desired name
// belongs to someone else.
absl::StatusOr<Changes> PlanApply(const ResourceOptions& options,
                                  const ObservedResources& observed);
// Returns the changes that `destroy` makes. A resource that belongs to someone else gets a warning
// instead.
absl::StatusOr<Changes> PlanDestroy(const Owner& owner, const ObservedResources& observed);

// Returns the desired attributes that the queue lacks or has other values for.
StringMap AttributesToSet(const ResourceOptions& options, const Queue& queue);

// Returns FailedPrecondition, with advice on what to do, unless `tags` say that the resource
// belongs to `owner`.
absl::Status RequireOwned(const Owner& owner, const std::string& resource, const StringMap& tags);

}  // namespace uc::aws
