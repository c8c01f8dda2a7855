// Parses the queue's messages into notices about instances.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/uc-aws/api/aws.h"

namespace uc::aws {

// One thing that AWS has announced about one instance, whichever kind of message it came in.
struct Notice {
  enum class Kind : uint8_t {
    // The two lifecycle actions of Auto Scaling.
    kTerminate,
    kLaunch,
    kSpot,
    kRebalance,
    kScheduled,
    // A scheduled change is over, or has been called off.
    kUnscheduled,
    // The instance has changed its state.
    kStopping,
    kShuttingDown,
    kTerminated,
    kRunning,
  };

  bool operator==(const Notice&) const = default;

  // Returns whether Auto Scaling holds the instance until `action` is completed.
  bool HasAction() const { return kind == Kind::kTerminate || kind == Kind::kLaunch; }
  // Returns whether the notice calls for draining the machine.
  bool NeedsDrain() const {
    return kind != Kind::kLaunch && kind != Kind::kUnscheduled && kind != Kind::kRunning;
  }

  Kind kind = Kind::kRunning;
  std::string instance;
  // The notice's id. A repeated message gives the same id.
  std::string id;
  // An id that all notices about one scheduled change share.
  std::string topic;
  // When AWS issued the notice.
  absl::Time time;
  // `due` is when the instance goes away, and `until` is when the disruption ends, as far as the
  // message says.
  absl::Time due = absl::InfiniteFuture();
  absl::Time until;
  // Whether the instance will never come back.
  bool permanent = false;
  LifecycleAction action;
};

// Returns a name such as "spot interruption". Records store these names, so they must not change.
std::string KindName(Notice::Kind kind);
absl::StatusOr<Notice::Kind> ParseKind(const std::string& name);

// The content of one queue message.
struct ParsedMessage {
  std::vector<Notice> notices;
  // A description of the message for the log, if it gave no notices.
  std::string skipped;
  // Whether the message is a lifecycle event from EventBridge, which reports on every hook in the
  // region. A hook's own notification arrives only if that hook was pointed at the queue.
  bool broadcast = false;
};

// Parses an EventBridge event or a hook's own notification, bare or wrapped by SNS. Returns
// InvalidArgument if the message is malformed. `now` stands in for a missing time.
absl::StatusOr<ParsedMessage> ParseMessage(const std::string& body, absl::Time now);

}  // namespace uc::aws
