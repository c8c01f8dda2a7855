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

struct Queue {
  std::string url;
  Strings attributes;
  Strings tags;
};

struct Message {
  std::string id;
  std::string receipt;
  std::string body;
};

struct RuleTarget {
  std::string arn;
  // It gets something other than the event as it is.
  bool rewrites = false;
};

struct Rule {
  std::string name;
  std::string arn;
  std::string pattern;
  bool enabled = true;
  Strings tags;
  // By id.
  std::map<std::string, RuleTarget> targets;
};

struct Hook {
  std::string group;
  std::string name;
  std::string transition;
  std::string default_result;
  absl::Duration timeout;
};

// One instance's wait at one hook.
struct LifecycleAction {
  bool operator==(const LifecycleAction&) const = default;

  std::string group;
  std::string hook;
  std::string instance;
  // May be empty.
  std::string token;
};

// Thread-safe. Throttling and faults of AWS's own are Unavailable, a missing queue or rule is
// NotFound, and Auto Scaling's ValidationError is InvalidArgument. Lists are whole.
class Aws {
 public:
  virtual ~Aws() = default;

  virtual absl::StatusOr<Queue> GetQueue(const std::string& name) = 0;
  virtual absl::Status CreateQueue(const std::string& name, const Strings& attributes,
                                   const Strings& tags) = 0;
  virtual absl::Status SetQueueAttributes(const std::string& url, const Strings& attributes) = 0;
  virtual absl::Status TagQueue(const std::string& url, const Strings& tags) = 0;
  virtual absl::Status DeleteQueue(const std::string& url) = 0;

  // Waits up to 20 s for messages, and hides them from other readers.
  virtual absl::StatusOr<std::vector<Message>> Receive(const std::string& url,
                                                       absl::Duration hide_for,
                                                       const Cancellation& cancellation) = 0;
  virtual absl::Status HideMessage(const std::string& url, const std::string& receipt,
                                   absl::Duration from_now) = 0;
  virtual absl::Status DeleteMessage(const std::string& url, const std::string& receipt) = 0;

  // With their tags and targets.
  virtual absl::StatusOr<std::vector<Rule>> ListRules(const std::string& prefix) = 0;
  // Enables it. Only a new rule gets the tags.
  virtual absl::Status PutRule(const std::string& name, const std::string& pattern,
                               const Strings& tags) = 0;
  virtual absl::Status TagRule(const std::string& arn, const Strings& tags) = 0;
  virtual absl::Status PutTarget(const std::string& rule, const std::string& id,
                                 const std::string& arn) = 0;
  virtual absl::Status RemoveTarget(const std::string& rule, const std::string& id) = 0;
  // It must have no targets.
  virtual absl::Status DeleteRule(const std::string& name) = 0;

  virtual absl::StatusOr<std::vector<std::string>> ListGroups() = 0;
  virtual absl::StatusOr<std::vector<Hook>> ListHooks(const std::string& group) = 0;
  virtual absl::Status PutHook(const Hook& hook) = 0;
  virtual absl::Status DeleteHook(const std::string& group, const std::string& name) = 0;
  virtual absl::Status Heartbeat(const LifecycleAction& action) = 0;
  // `result` is CONTINUE or ABANDON.
  virtual absl::Status Complete(const LifecycleAction& action, const std::string& result) = 0;
};

class Transport;

// It must not outlive the transport.
std::unique_ptr<Aws> MakeAws(Transport& transport);

}  // namespace uc::aws
