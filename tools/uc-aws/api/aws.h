// The calls of SQS, EventBridge and Auto Scaling that uc-aws makes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "tools/uc-aws/api/config.h"

namespace uc::aws {

inline constexpr char kTerminating[] = "autoscaling:EC2_INSTANCE_TERMINATING";
inline constexpr char kLaunching[] = "autoscaling:EC2_INSTANCE_LAUNCHING";

// An SQS queue.
struct Queue {
  std::string url;
  StringMap attributes;
  StringMap tags;
};

// A message received from an SQS queue.
struct Message {
  std::string id;
  std::string receipt;
  std::string body;
};

struct RuleTarget {
  std::string arn;
  // Whether the target receives other input than the unchanged event.
  bool transforms_input = false;
};

// An EventBridge rule.
struct Rule {
  std::string name;
  std::string arn;
  std::string pattern;
  bool enabled = true;
  StringMap tags;
  // The rule's targets, by id.
  std::map<std::string, RuleTarget> targets;
};

// A lifecycle hook of an Auto Scaling group.
struct Hook {
  std::string group;
  std::string name;
  std::string transition;
  std::string default_result;
  absl::Duration timeout;
};

// Identifies one instance's wait at one lifecycle hook.
struct LifecycleAction {
  bool operator==(const LifecycleAction&) const = default;

  std::string group;
  std::string hook;
  std::string instance;
  // The action's token. It may be empty.
  std::string token;
};

// The interface to AWS in one account and region. It is thread-safe, and its lists are complete,
// not single pages. Throttling and AWS's own faults are Unavailable, a missing queue or rule is
// NotFound, and Auto Scaling's ValidationError is InvalidArgument.
class Aws {
 public:
  virtual ~Aws() = default;

  virtual absl::StatusOr<Queue> GetQueue(const std::string& name) = 0;
  virtual absl::Status CreateQueue(const std::string& name, const StringMap& attributes,
                                   const StringMap& tags) = 0;
  virtual absl::Status SetQueueAttributes(const std::string& url, const StringMap& attributes) = 0;
  virtual absl::Status TagQueue(const std::string& url, const StringMap& tags) = 0;
  virtual absl::Status DeleteQueue(const std::string& url) = 0;

  // Waits up to 20 s for messages, and hides them from other readers for `hide_for`.
  virtual absl::StatusOr<std::vector<Message>> Receive(const std::string& url,
                                                       absl::Duration hide_for,
                                                       const Cancellation& cancellation) = 0;
  virtual absl::Status HideMessage(const std::string& url, const std::string& receipt,
                                   absl::Duration from_now) = 0;
  virtual absl::Status DeleteMessage(const std::string& url, const std::string& receipt) = 0;

  // Returns the rules whose names start with `prefix`, with their tags and targets.
  virtual absl::StatusOr<std::vector<Rule>> ListRules(const std::string& prefix) = 0;
  // Creates or updates a rule, and enables it. Only a new rule gets the tags.
  virtual absl::Status PutRule(const std::string& name, const std::string& pattern,
                               const StringMap& tags) = 0;
  virtual absl::Status TagRule(const std::string& arn, const StringMap& tags) = 0;
  virtual absl::Status PutTarget(const std::string& rule, const std::string& id,
                                 const std::string& arn) = 0;
  virtual absl::Status RemoveTarget(const std::string& rule, const std::string& id) = 0;
  // Deletes a rule, which must have no targets.
  virtual absl::Status DeleteRule(const std::string& name) = 0;

  virtual absl::StatusOr<std::vector<std::string>> ListGroups() = 0;
  virtual absl::StatusOr<std::vector<Hook>> ListHooks(const std::string& group) = 0;
  virtual absl::Status PutHook(const Hook& hook) = 0;
  virtual absl::Status DeleteHook(const std::string& group, const std::string& name) = 0;
  // Restarts the timeout of a lifecycle action, so that the instance keeps waiting.
  virtual absl::Status Heartbeat(const LifecycleAction& action) = 0;
  // Ends a lifecycle action. `result` is CONTINUE or ABANDON.
  virtual absl::Status Complete(const LifecycleAction& action, const std::string& result) = 0;
};

class Transport;

// Returns the implementation that calls AWS over HTTP. It must not outlive `transport`.
std::unique_ptr<Aws> MakeAws(Transport& transport);

}  // namespace uc::aws
