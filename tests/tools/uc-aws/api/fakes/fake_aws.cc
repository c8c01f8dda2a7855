#include "tests/tools/uc-aws/api/fakes/fake_aws.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/status.h"

namespace uc::aws {
namespace {

absl::Status Merge(StringMap& into, const StringMap& more) {
  for (const auto& [key, value] : more) into[key] = value;
  return absl::OkStatus();
}

}  // namespace

void FakeAws::Send(const std::string& body) {
  messages_.push_back({{.id = std::to_string(++serial_), .body = body}, now, now});
}

size_t FakeAws::MessageCount() {
  std::erase_if(messages_, [&](const StoredMessage& one) { return now >= one.sent + kRetention; });
  return messages_.size();
}

void FakeAws::StartAction(const LifecycleAction& action, absl::Duration timeout) {
  waiting_[action.instance] = {action, now, timeout};
}

std::string FakeAws::ResultOf(const std::string& instance) {
  WaitingAction& one = waiting_[instance];
  if (one.result.empty() && now >= one.last_heard + one.timeout) one.result = "timed out";
  return one.result;
}

size_t FakeAws::Count(const std::string& call) const {
  return std::count(calls.begin(), calls.end(), call);
}

absl::Status FakeAws::RecordCall(const std::string& call) {
  calls.push_back(call);
  MessageCount();
  return faults.contains(call) ? faults.at(call) : absl::OkStatus();
}

absl::StatusOr<Queue> FakeAws::GetQueue(const std::string& name) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  if (!queues.contains(name)) return absl::NotFoundError("QueueDoesNotExist");
  return queues.at(name);
}

absl::Status FakeAws::CreateQueue(const std::string& name, const StringMap& attributes,
                                  const StringMap& tags) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  queues.insert({name, {name, attributes, tags}});
  return Merge(queues.at(name).attributes,
               {{"QueueArn", "arn:aws-cn:sqs:cn-north-1:123456789012:" + name}});
}

absl::Status FakeAws::SetQueueAttributes(const std::string& url, const StringMap& attributes) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  return Merge(queues.at(url).attributes, attributes);
}

absl::Status FakeAws::TagQueue(const std::string& url, const StringMap& tags) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  return Merge(queues.at(url).tags, tags);
}

absl::Status FakeAws::DeleteQueue(const std::string& url) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  queues.erase(url);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Message>> FakeAws::Receive(const std::string&, absl::Duration hide_for,
                                                      const Cancellation&) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  std::vector<Message> received;
  for (StoredMessage& one : messages_) {
    if (now < one.hidden_until || received.size() == 10) continue;
    one.hidden_until = now + hide_for;
    one.message.receipt = std::to_string(++serial_);
    received.push_back(one.message);
  }
  return received;
}

absl::Status FakeAws::HideMessage(const std::string&, const std::string& receipt,
                                  absl::Duration from_now) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  for (StoredMessage& one : messages_) {
    if (one.message.receipt != receipt) continue;
    one.hidden_until = now + from_now;
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("ReceiptHandleIsInvalid");
}

absl::Status FakeAws::DeleteMessage(const std::string&, const std::string& receipt) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  std::erase_if(messages_,
                [&](const StoredMessage& one) { return one.message.receipt == receipt; });
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Rule>> FakeAws::ListRules(const std::string& prefix) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  std::vector<Rule> found;
  for (const auto& [name, rule] : rules) {
    if (absl::StartsWith(name, prefix)) found.push_back(rule);
  }
  return found;
}

absl::Status FakeAws::PutRule(const std::string& name, const std::string& pattern,
                              const StringMap& tags) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  Rule& rule = rules.insert({name, {.name = name, .arn = name, .tags = tags}}).first->second;
  rule.pattern = pattern;
  rule.enabled = true;
  return absl::OkStatus();
}

absl::Status FakeAws::TagRule(const std::string& arn, const StringMap& tags) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  return Merge(rules.at(arn).tags, tags);
}

absl::Status FakeAws::PutTarget(const std::string& rule, const std::string& id,
                                const std::string& arn) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  rules.at(rule).targets[id] = {arn};
  return absl::OkStatus();
}

absl::Status FakeAws::RemoveTarget(const std::string& rule, const std::string& id) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  rules.at(rule).targets.erase(id);
  return absl::OkStatus();
}

absl::Status FakeAws::DeleteRule(const std::string& name) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  if (!rules.at(name).targets.empty()) return absl::FailedPreconditionError("it has targets");
  rules.erase(name);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FakeAws::ListGroups() {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  std::vector<std::string> names;
  for (const auto& [name, hooks] : groups) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<Hook>> FakeAws::ListHooks(const std::string& group) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  if (!groups.contains(group)) return absl::InvalidArgumentError("ValidationError: no such group");
  std::vector<Hook> hooks;
  for (const auto& [name, hook] : groups.at(group)) hooks.push_back(hook);
  return hooks;
}

absl::Status FakeAws::PutHook(const Hook& hook) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  groups.at(hook.group)[hook.name] = hook;
  return absl::OkStatus();
}

absl::Status FakeAws::DeleteHook(const std::string& group, const std::string& name) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  groups.at(group).erase(name);
  return absl::OkStatus();
}

absl::StatusOr<FakeAws::WaitingAction*> FakeAws::FindActiveAction(const LifecycleAction& action) {
  if (!ResultOf(action.instance).empty() || waiting_.at(action.instance).action != action)
    return absl::InvalidArgumentError("ValidationError: No active Lifecycle Action found");
  return &waiting_.at(action.instance);
}

absl::Status FakeAws::Heartbeat(const LifecycleAction& action) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  UC_ASSIGN_OR_RETURN(WaitingAction* const one, FindActiveAction(action));
  one->last_heard = now;
  return absl::OkStatus();
}

absl::Status FakeAws::Complete(const LifecycleAction& action, const std::string& result) {
  UC_RETURN_IF_ERROR(RecordCall(__func__));
  UC_ASSIGN_OR_RETURN(WaitingAction* const one, FindActiveAction(action));
  one->result = result;
  return absl::OkStatus();
}

}  // namespace uc::aws
