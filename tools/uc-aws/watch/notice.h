// What a message in the queue says of an instance.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/uc-aws/api/aws.h"

namespace uc::aws {

struct Notice {
  enum class Kind : uint8_t {
    // The two lifecycle actions.
    kTerminate,
    kLaunch,
    kSpot,
    kRebalance,
    kScheduled,
    // The scheduled change is over, or called off.
    kUnscheduled,
    // Changes of state.
    kStopping,
    kShuttingDown,
    kTerminated,
    kRunning,
  };

  bool operator==(const Notice&) const = default;

  bool HasAction() const { return kind == Kind::kTerminate || kind == Kind::kLaunch; }
  // Whether the machine is to be drained.
  bool Drains() const {
    return kind != Kind::kLaunch && kind != Kind::kUnscheduled && kind != Kind::kRunning;
  }

  Kind kind = Kind::kRunning;
  std::string instance;
  // The same for a repeated message.
  std::string id;
  // The same for all notices of one scheduled change.
  std::string topic;
  absl::Time time;
  // When the instance goes, and when the disturbance is over, as far as the message says.
  absl::Time due = absl::InfiniteFuture();
  absl::Time until;
  // The instance will not come back.
  bool for_good = false;
  LifecycleAction action;
};

// Such as "spot interruption". Records store these words.
std::string KindName(Notice::Kind kind);
absl::StatusOr<Notice::Kind> ParseKind(const std::string& name);

struct Reading {
  std::vector<Notice> notices;
  // If there are none, what the message was.
  std::string skipped;
  // It is an event of EventBridge, which tells of every hook. A hook's own notification comes only
  // if that hook was pointed at the queue.
  bool broadcast = false;
};

// Reads an event of EventBridge or a hook's own notification, bare or wrapped by SNS.
// InvalidArgument if it is malformed. `now` stands in for a missing time.
absl::StatusOr<Reading> ReadMessage(const std::string& body, absl::Time now);

}  // namespace uc::aws
