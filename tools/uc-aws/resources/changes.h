// The difference between what a cluster wants in AWS and what is there. Nothing here calls AWS.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/uc-aws/resources/wanted.h"

namespace uc::aws {

// Whoever owns it.
struct Observed {
  std::optional<Queue> queue;
  // Those whose names start with the name of one of the five.
  std::vector<Rule> rules;
  // All in the region, and their hooks.
  std::set<std::string> groups;
  std::vector<Hook> hooks;
};

struct Change {
  enum class Action : uint8_t { kCreate, kUpdate, kDelete };
  enum class Resource : uint8_t { kQueue, kRule, kTarget, kHook };

  std::string ActionName() const;
  std::string ResourceName() const;
  // Such as "update rule shop-ASGLifecycle (pattern, state)".
  std::string ToString() const;

  Action action;
  Resource resource;
  // A target goes by its rule's.
  std::string name;
  // A hook's.
  std::string group;
  // For an update, what differs.
  std::vector<std::string> drift;
};

struct Changes {
  // In the order in which to make them: no hook holds an instance while its events lead nowhere.
  std::vector<Change> steps;
  // What is left alone, and why.
  std::vector<std::string> warnings;
};

// Fails if a group is missing, or a wanted name is another's.
absl::StatusOr<Changes> PlanApply(const Wish& wish, const Observed& observed);
absl::StatusOr<Changes> PlanDestroy(const Owner& owner, const Observed& observed);

// Those of the wanted attributes that the queue lacks.
Strings AttributesToSet(const Wish& wish, const Queue& queue);

// FailedPrecondition, with the way out, unless the tags say that the resource is the owner's.
absl::Status RequireOwned(const Owner& owner, const std::string& resource, const Strings& tags);

}  // namespace uc::aws
