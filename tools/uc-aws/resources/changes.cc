#include "tools/uc-aws/resources/changes.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

using enum Change::Action;
using enum Change::Resource;
using Words = std::vector<std::string>;

// Sorts every list in `json`, so that lists compare as sets. With `unwrap_single`, a list of one
// element becomes that element.
Json Sorted(Json json, bool unwrap_single) {
  if (!json.is_structured()) return json;
  for (Json& part : json) part = Sorted(part, unwrap_single);
  if (!json.is_array()) return json;
  std::sort(json.begin(), json.end());
  return unwrap_single && json.size() == 1 ? json.front() : json;
}

bool SamePattern(const std::string& a, const std::string& b) {
  return Sorted(ParseObject(a), false) == Sorted(ParseObject(b), false);
}

// AWS returns a policy in its own order, and writes a list of one element as that element.
bool SamePolicy(const std::string& a, const std::string& b) {
  return Sorted(ParseObject(a), true) == Sorted(ParseObject(b), true);
}

void AddUpdate(Changes& changes, Change::Resource resource, const std::string& name,
               const std::vector<std::pair<std::string, bool>>& aspects,
               const std::string& group = "") {
  Change change = {kUpdate, resource, name, group};
  for (const auto& [aspect, differs] : aspects) {
    if (differs) change.drift.push_back(aspect);
  }
  if (!change.drift.empty()) changes.steps.push_back(change);
}

absl::Status PlanQueue(const ResourceOptions& options, const ObservedResources& observed,
                       Changes& changes) {
  const std::string name = QueueName(options.owner.name);
  if (!observed.queue) {
    changes.steps.push_back({kCreate, kQueue, name});
    return absl::OkStatus();
  }
  UC_RETURN_IF_ERROR(RequireOwned(options.owner, "queue " + name, observed.queue->tags));
  std::vector<std::pair<std::string, bool>> aspects;
  for (const auto& [key, value] : AttributesToSet(options, *observed.queue))
    aspects.emplace_back(key, true);
  aspects.emplace_back("tags", ValueOf(observed.queue->tags, kNameTag) != options.owner.name);
  AddUpdate(changes, kQueue, name, aspects);
  return absl::OkStatus();
}

absl::Status PlanRule(const Owner& owner, const DesiredRule& desired,
                      const ObservedResources& observed, Changes& changes) {
  const auto rule = std::ranges::find(observed.rules, desired.name, &Rule::name);
  if (rule == observed.rules.end()) {
    changes.steps.push_back({kCreate, kRule, desired.name});
    changes.steps.push_back({kCreate, kTarget, desired.name});
    return absl::OkStatus();
  }
  UC_RETURN_IF_ERROR(RequireOwned(owner, "rule " + rule->name, rule->tags));
  AddUpdate(changes, kRule, rule->name,
            {{"pattern", !SamePattern(rule->pattern, desired.pattern)},
             {"state", !rule->enabled},
             {"tags", ValueOf(rule->tags, kNameTag) != owner.name}});
  const auto target = rule->targets.find(kTargetId);
  if (target == rule->targets.end()) {
    changes.steps.push_back({kCreate, kTarget, rule->name});
  } else {
    AddUpdate(changes, kTarget, rule->name,
              {{"queue", !observed.queue ||
                             target->second.arn != ValueOf(observed.queue->attributes, "QueueArn")},
               {"input", target->second.transforms_input}});
  }
  return absl::OkStatus();
}

void PlanRuleDeletion(const Owner& owner, const Rule& rule, Changes& changes) {
  if (!owner.Owns(rule.tags)) {
    changes.warnings.push_back("the rule " + rule.name + " stays: it is not this cluster's");
    return;
  }
  const size_t ours = rule.targets.count(kTargetId);
  if (ours > 0) changes.steps.push_back({kDelete, kTarget, rule.name});
  if (rule.targets.size() == ours) {
    changes.steps.push_back({kDelete, kRule, rule.name});
  } else {
    changes.warnings.push_back("the rule " + rule.name + " stays: it has another's target");
  }
}

absl::Status PlanSwitchedOffRule(const Owner& owner, const std::string& name,
                                 const ObservedResources& observed, Changes& changes) {
  Words matches;
  for (const Rule& rule : observed.rules) {
    if (!absl::StartsWith(rule.name, name)) continue;
    matches.push_back(rule.name);
    PlanRuleDeletion(owner, rule, changes);
  }
  if (matches.size() <= 1) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "several rules match ", name, ", which is switched off: ", absl::StrJoin(matches, ", "),
      "; delete those that you do not need"));
}

std::vector<Hook>::const_iterator FindHook(const std::vector<Hook>& hooks, const Hook& hook) {
  return std::ranges::find_if(
      hooks, [&](const Hook& one) { return one.group == hook.group && one.name == hook.name; });
}

void PlanHookDeletions(const Owner& owner, const std::vector<Hook>& desired,
                       const ObservedResources& observed, Changes& changes) {
  for (const Hook& hook : observed.hooks) {
    if (!owner.OwnsHook(hook.name) || FindHook(desired, hook) != desired.end()) continue;
    if (hook.name == HookName(owner, kTerminating) || hook.name == HookName(owner, kLaunching)) {
      changes.steps.push_back({kDelete, kHook, hook.name, hook.group});
    } else {
      // The hook belongs to another --cluster name, which has its own queue, rules and perhaps
      // watchers.
      changes.warnings.push_back(absl::StrCat(
          "the hook ", Excerpt(hook.name), " on ", Excerpt(hook.group),
          " stays: it was applied under another name; to delete it, destroy with that --cluster"));
    }
  }
}

void PlanHook(const Hook& desired, const ObservedResources& observed, Changes& changes) {
  const auto hook = FindHook(observed.hooks, desired);
  if (hook == observed.hooks.end()) {
    changes.steps.push_back({kCreate, kHook, desired.name, desired.group});
    return;
  }
  AddUpdate(changes, kHook, desired.name,
            {{"transition", hook->transition != desired.transition},
             {"default result", hook->default_result != desired.default_result},
             {"heartbeat timeout", hook->timeout != desired.timeout}},
            desired.group);
}

}  // namespace

std::string Change::ActionName() const {
  return std::array{"create", "update", "delete"}[static_cast<size_t>(action)];
}

std::string Change::ResourceName() const {
  return std::array{"queue", "rule", "target", "hook"}[static_cast<size_t>(resource)];
}

std::string Change::ToString() const {
  return absl::StrCat(ActionName(), " ", ResourceName(), resource == kTarget ? " of " : " ", name,
                      group.empty() ? "" : " on " + Excerpt(group),
                      drift.empty() ? "" : " (" + absl::StrJoin(drift, ", ") + ")");
}

absl::StatusOr<Changes> PlanApply(const ResourceOptions& options,
                                  const ObservedResources& observed) {
  for (const std::string& group : options.groups) {
    if (!observed.groups.contains(group))
      return absl::NotFoundError("--group: the region has no Auto Scaling group " + Excerpt(group));
  }
  Changes changes;
  const std::vector<Hook> hooks = DesiredHooks(options);
  PlanHookDeletions(options.owner, hooks, observed, changes);
  UC_RETURN_IF_ERROR(PlanQueue(options, observed, changes));
  for (const DesiredRule& rule : DesiredRules(options)) {
    UC_RETURN_IF_ERROR(rule.pattern.empty()
                           ? PlanSwitchedOffRule(options.owner, rule.name, observed, changes)
                           : PlanRule(options.owner, rule, observed, changes));
  }
  for (const Hook& hook : hooks) PlanHook(hook, observed, changes);
  if (hooks.empty())
    changes.warnings.emplace_back("with no --group, no scale-in waits for a drain");
  return changes;
}

absl::StatusOr<Changes> PlanDestroy(const Owner& owner, const ObservedResources& observed) {
  Changes changes;
  PlanHookDeletions(owner, {}, observed, changes);
  for (const Rule& rule : observed.rules) PlanRuleDeletion(owner, rule, changes);
  const std::string queue = QueueName(owner.name);
  if (observed.queue && owner.Owns(observed.queue->tags)) {
    changes.steps.push_back({kDelete, kQueue, queue});
  } else if (observed.queue) {
    changes.warnings.push_back("the queue " + queue + " stays: it is not this cluster's");
  }
  return changes;
}

StringMap AttributesToSet(const ResourceOptions& options, const Queue& queue) {
  StringMap attributes = DesiredQueueAttributes(options, ValueOf(queue.attributes, "QueueArn"));
  std::erase_if(attributes, [&](const auto& desired) {
    const std::string actual = ValueOf(queue.attributes, desired.first);
    return desired.first == "Policy" ? SamePolicy(actual, desired.second)
                                     : actual == desired.second;
  });
  // EventBridge cannot send to a queue that uses the KMS key which AWS manages, so SQS's own
  // encryption replaces that key.
  if (ValueOf(queue.attributes, "KmsMasterKeyId") == "alias/aws/sqs") {
    attributes["KmsMasterKeyId"] = "";
    attributes["SqsManagedSseEnabled"] = "true";
  }
  return attributes;
}

absl::Status RequireOwned(const Owner& owner, const std::string& resource, const StringMap& tags) {
  if (owner.Owns(tags)) return absl::OkStatus();
  const std::string other = Excerpt(ValueOf(tags, kOwnerTag));
  return absl::FailedPreconditionError(absl::StrCat(
      "the ", resource, other.empty() ? " is not tagged as this cluster's" : " belongs to cluster ",
      other, "; choose another name with --cluster, or hand it over by tagging it ", kOwnerTag, "=",
      owner.id));
}

}  // namespace uc::aws
