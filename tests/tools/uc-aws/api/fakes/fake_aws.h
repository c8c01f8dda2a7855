#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "tools/uc-aws/api/aws.h"

namespace uc::aws {

// One account's region, with a clock that the test moves. Not thread-safe.
class FakeAws : public Aws {
 public:
  struct Stored {
    Message message;
    absl::Time sent;
    absl::Time hidden_until;
  };

  struct Waiting {
    LifecycleAction action;
    absl::Time last_heard;
    absl::Duration timeout;
    // CONTINUE, ABANDON or, once it is noticed, "timed out".
    std::string result;
  };

  static constexpr absl::Duration kRetention = absl::Seconds(300);

  // Messages go to one list, whichever queue is named.
  void Send(const std::string& body);
  // Those that have not expired.
  size_t MessageCount();
  void Wait(const LifecycleAction& action, absl::Duration timeout = absl::Seconds(300));
  // Empty while it waits.
  std::string ResultOf(const std::string& instance);
  size_t Count(const std::string& call) const;

  absl::StatusOr<Queue> GetQueue(const std::string& name) override;
  absl::Status CreateQueue(const std::string& name, const Strings& attributes,
                           const Strings& tags) override;
  absl::Status SetQueueAttributes(const std::string& url, const Strings& attributes) override;
  absl::Status TagQueue(const std::string& url, const Strings& tags) override;
  absl::Status DeleteQueue(const std::string& url) override;
  absl::StatusOr<std::vector<Message>> Receive(const std::string& url, absl::Duration hide_for,
                                               const Cancellation& cancellation) override;
  absl::Status HideMessage(const std::string& url, const std::string& receipt,
                           absl::Duration from_now) override;
  absl::Status DeleteMessage(const std::string& url, const std::string& receipt) override;
  absl::StatusOr<std::vector<Rule>> ListRules(const std::string& prefix) override;
  absl::Status PutRule(const std::string& name, const std::string& pattern,
                       const Strings& tags) override;
  absl::Status TagRule(const std::string& arn, const Strings& tags) override;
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
  // All by name, which is also a queue's URL and a rule's ARN.
  std::map<std::string, Queue> queues;
  std::map<std::string, Rule> rules;
  std::map<std::string, std::map<std::string, Hook>> groups;
  // Calls, by the names of their methods, that fail and do nothing.
  std::map<std::string, absl::Status> faults;
  std::vector<std::string> calls;

 private:
  absl::Status Enter(const std::string& call);
  absl::StatusOr<Waiting*> Active(const LifecycleAction& action);

  std::deque<Stored> messages_;
  // By instance.
  std::map<std::string, Waiting> waiting_;
  int serial_ = 0;
};

}  // namespace uc::aws
