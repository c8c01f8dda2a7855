#include "tools/uc-aws/resources/apply.h"

#include "absl/time/clock.h"
#include "base/status.h"

namespace uc::aws {
namespace {

using enum Change::Action;
using enum Change::Resource;

absl::StatusOr<Queue> CreateQueue(Aws& aws, const ResourceOptions& options,
                                  const std::string& name) {
  UC_RETURN_IF_ERROR(
      aws.CreateQueue(name, DesiredQueueAttributes(options, ""), options.owner.Tags()));
  // A new queue takes a moment to appear. CreateQueue also succeeds if someone else has just made
  // the queue, so its owner is checked too.
  for (int tries = 1;; ++tries) {
    absl::StatusOr<Queue> queue = aws.GetQueue(name);
    const absl::Status status =
        queue.ok() ? RequireOwned(options.owner, "queue " + name, queue->tags) : queue.status();
    if (status.ok()) return queue;
    if (tries == 10 || !(queue.ok() ? queue->tags.empty() : absl::IsNotFound(status)))
      return status;
    absl::SleepFor(absl::Seconds(1));
  }
}

absl::Status ChangeQueue(Aws& aws, const ResourceOptions& options, Queue& queue,
                         const Change& change) {
  if (change.action == kDelete) {
    const absl::Status status = aws.DeleteQueue(queue.url);
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }
  if (change.action == kCreate) {
    UC_ASSIGN_OR_RETURN(queue, CreateQueue(aws, options, change.name));
  }
  if (const StringMap attributes = AttributesToSet(options, queue); !attributes.empty())
    UC_RETURN_IF_ERROR(aws.SetQueueAttributes(queue.url, attributes));
  if (ValueOf(queue.tags, kNameTag) == options.owner.name) return absl::OkStatus();
  return aws.TagQueue(queue.url, options.owner.Tags());
}

absl::Status ChangeRule(Aws& aws, const ResourceOptions& options, const ObservedResources& observed,
                        const Change& change) {
  if (change.action == kDelete) return aws.DeleteRule(change.name);
  for (const DesiredRule& rule : DesiredRules(options)) {
    if (rule.name == change.name)
      UC_RETURN_IF_ERROR(aws.PutRule(rule.name, rule.pattern, options.owner.Tags()));
  }
  for (const Rule& rule : observed.rules) {
    if (rule.name == change.name) return aws.TagRule(rule.arn, options.owner.Tags());
  }
  return absl::OkStatus();
}

absl::Status ChangeHook(Aws& aws, const ResourceOptions& options, const Change& change) {
  for (const Hook& hook : DesiredHooks(options)) {
    if (hook.group == change.group && hook.name == change.name) return aws.PutHook(hook);
  }
  UC_CHECK(change.action == kDelete);
  return aws.DeleteHook(change.group, change.name);
}

}  // namespace

absl::StatusOr<ObservedResources> Observe(Aws& aws, const Owner& owner) {
  ObservedResources observed;
  if (absl::StatusOr<Queue> queue = aws.GetQueue(QueueName(owner.name));
      !absl::IsNotFound(queue.status())) {
    UC_ASSIGN_OR_RETURN(observed.queue, queue);
  }
  for (const DesiredRule& desired : DesiredRules({.owner = owner})) {
    UC_ASSIGN_OR_RETURN(const std::vector<Rule> rules, aws.ListRules(desired.name));
    observed.rules.insert(observed.rules.end(), rules.begin(), rules.end());
  }
  // All groups are read, because a group that --group no longer names may still have one of our
  // hooks.
  UC_ASSIGN_OR_RETURN(const std::vector<std::string> groups, aws.ListGroups());
  for (const std::string& group : groups) {
    const absl::StatusOr<std::vector<Hook>> hooks = aws.ListHooks(group);
    // The group has been deleted since it was listed.
    if (absl::IsInvalidArgument(hooks.status())) continue;
    UC_RETURN_IF_ERROR(hooks.status());
    observed.groups.insert(group);
    observed.hooks.insert(observed.hooks.end(), hooks->begin(), hooks->end());
  }
  return observed;
}

absl::Status MakeChanges(Aws& aws, const ResourceOptions& options,
                         const ObservedResources& observed, const Changes& changes,
                         const std::function<void(const Change&)>& on_made) {
  Queue queue = observed.queue.value_or(Queue());
  const auto make = [&](const Change& change) {
    if (change.resource == kQueue) return ChangeQueue(aws, options, queue, change);
    if (change.resource == kRule) return ChangeRule(aws, options, observed, change);
    if (change.resource == kHook) return ChangeHook(aws, options, change);
    if (change.action == kDelete) return aws.RemoveTarget(change.name, kTargetId);
    return aws.PutTarget(change.name, kTargetId, ValueOf(queue.attributes, "QueueArn"));
  };
  for (const Change& change : changes.steps) {
    UC_RETURN_IF_ERROR(Annotate(make(change), "could not " + change.ToString()));
    on_made(change);
  }
  return absl::OkStatus();
}

}  // namespace uc::aws
