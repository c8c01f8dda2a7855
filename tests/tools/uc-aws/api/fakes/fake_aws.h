#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "tools/uc-aws/api/aws.h"

namespace uc::aws {

// Simulates one region of one AWS account in memory. The test moves the clock by setting `now`, and
// injects errors through `faults`. Not thread-safe.
class FakeAws : public Aws {
 public:
  struct StoredMessage {
    Message message;
    absl::Time sent;
    absl::Time hidden_until;
  };

  struct WaitingAction {
    LifecycleAction action;
    absl::Time last_heard;
    absl::Duration timeout;
    // CONTINUE, ABANDON or, once ResultOf has noticed the timeout, "timed out".
    std::string result;
  };

  static constexpr absl::Duration kRetention = absl::Seconds(300);

  // Adds a message. All queues share one list of messages.
  void Send(const std::string& body);
  // Returns the number of messages that have not expired.
  size_t MessageCount();
  // Makes an instance wait at a hook, until the action is completed or `timeout` passes without a
  // heartbeat.
  void StartAction(const LifecycleAction& action, absl::Duration timeout = absl::Seconds(300));
  // Returns how the instance's lifecycle action ended, or an empty string while it still waits.
  std::string ResultOf(const std::string& instance);
  size_t Count(const std::string& call) const;

  absl::StatusOr<Queue> GetQueue(const std::string& name) override;
  absl::Status CreateQueue(const std::string& name, const StringMap& attributes,
                           const StringMap& tags) override;
  absl::Status SetQueueAttributes(const std::string& url, const StringMap& attributes) override;
  absl::Status TagQueue(const std::string& url, const StringMap& tags) override;
  absl::Status DeleteQueue(const std::string& url) override;
  absl::StatusOr<std::vector<Message>> Receive(const std::string& url, absl::Duration hide_for,
                                               const Cancellation& cancellation) override;
  absl::Status HideMessage(const std::string& url, const std::string& receipt,
                           absl::Duration from_now) override;
  absl::Status DeleteMessage(const std::string& url, const std::string& receipt) override;
  absl::StatusOr<std::vector<Rule>> ListRules(const std::string& prefix) override;
  absl::Status PutRule(const std::string& name, const std::string& pattern,
                       const StringMap& tags) override;
  absl::Status TagRule(const std::string& arn, const StringMap& tags) override;
  absl::Status PutTarget(const std::string& rule, const std::string& id,
                         const std::string& arn) override;
  absl::Status RemoveTarget(const std::string& rule, const std::string& id) override;
  absl::Status DeleteRule(const std::string& name) override;
  absl::StatusOr<std::vector<std::string>> ListGroups() override;
  absl::StatusOr<std::vector<Hook>> ListHooks(const std::string& group) override;
  absl::Status PutHook(const Hook& hook) override;
  absl::Status DeleteHook(const std::string& group, const std::string& name) override;
  absl::Status Heartbeat(const LifecycleAction& action) override;
  absl::Status Complete(const LifecycleAction& action, const std::string& result) override;

  absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  // The resources, by name. The name also serves as a queue's URL and as a rule's ARN.
  std::map<std::string, Queue> queues;
  std::map<std::string, Rule> rules;
  std::map<std::string, std::map<std::string, Hook>> groups;
  // The errors to return, by method name. A call that fails has no effect.
  std::map<std::string, absl::Status> faults;
  std::vector<std::string> calls;

 private:
  absl::Status RecordCall(const std::string& call);
  absl::StatusOr<WaitingAction*> FindActiveAction(const LifecycleAction& action);

  std::deque<StoredMessage> messages_;
  // The lifecycle actions, by instance id.
  std::map<std::string, WaitingAction> waiting_;
  int serial_ = 0;
};

}  // namespace uc::aws
