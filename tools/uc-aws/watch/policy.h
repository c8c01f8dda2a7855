// What to do next about an instance. Nothing here calls AWS or the cluster, or reads a clock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/uc-aws/watch/record.h"

namespace uc::aws {

// The reasons of the watchers' cordons start with this. They lift no other.
inline constexpr char kReasonPrefix[] = "uc-aws: ";
// How long a machine that is known to go must be silent, if AWS's word of its end does not come.
inline constexpr absl::Duration kGoneAfter = absl::Seconds(30);

struct Timing {
  absl::Duration heartbeat_interval = absl::Seconds(60);
  absl::Duration heartbeat_until = absl::Hours(48);
  // For how long a drain that leaves something failed is tried again.
  absl::Duration drain_retry = absl::Minutes(10);
  // Between a drain and letting the instance go, for load balancers to notice.
  absl::Duration linger = absl::Seconds(10);
  absl::Duration launch_timeout = absl::Minutes(15);
  // From the end of a danger that came to nothing.
  absl::Duration uncordon_after = absl::Minutes(30);
  // How long a watcher is silent before another takes its work.
  absl::Duration takeover_after = absl::Seconds(15);
};

struct Machine {
  std::string id;
  std::string name;
  std::string instance;
  bool up = false;
  // Active, and with nothing wrong.
  bool ready = false;
  // The reason, if it is cordoned.
  std::optional<std::string> cordon;
};

struct Step {
  enum class Kind : uint8_t { kWait, kCordon, kDrain, kComplete, kUncordon, kRemove, kClose };

  Kind kind = Kind::kWait;
  // The ids of the notices that it serves.
  std::vector<std::string> notices;
  // For a cordon or a drain, the reason: empty to keep another's. For kComplete, the result. For
  // kClose, why.
  std::string text;
  bool move_volumes = false;
  absl::Duration timeout;
};

// A notice that the record has already changes nothing.
Record WithNotice(Record record, const Notice& notice, absl::Time now);

// `machine` is null if the cluster has none for the instance. `down_for` is how long it has been
// seen not to answer.
Step NextStep(const Record& record, const Machine* machine, absl::Duration down_for,
              const Timing& timing, absl::Time now);

// The record once the step has succeeded.
Record AfterStep(Record record, const Step& step, absl::Time now);

// The record once a drain has failed. Notices whose time is up count as drained. `passing` means
// that the cluster could not be asked, as against could not do it.
Record AfterFailedDrain(Record record, const Step& step, bool passing, const Timing& timing,
                        absl::Time now);

}  // namespace uc::aws
