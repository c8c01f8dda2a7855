// Decides what to do next about an instance. Nothing here calls AWS or the cluster, or reads a
// clock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/uc-aws/watch/record.h"

namespace uc::aws {

// The prefix of the reason of every cordon that a watcher sets. Watchers lift no other cordon.
inline constexpr char kReasonPrefix[] = "uc-aws: ";
// How long a machine that is known to go away must be down before it is removed, if AWS's notice of
// the termination does not arrive.
inline constexpr absl::Duration kGoneAfter = absl::Seconds(30);

// The intervals and timeouts that the flags of `watch` set.
struct Timing {
  absl::Duration heartbeat_interval = absl::Seconds(60);
  absl::Duration heartbeat_until = absl::Hours(48);
  // How long to retry a drain that fails to move something.
  absl::Duration drain_retry = absl::Minutes(10);
  // How long to hold an instance after its drain, so that load balancers notice.
  absl::Duration linger = absl::Seconds(10);
  absl::Duration launch_timeout = absl::Minutes(15);
  // How long to wait before uncordoning a machine that was not taken away, counted from the end of
  // the announced disruption.
  absl::Duration uncordon_after = absl::Minutes(30);
  // How long a watcher may be silent before another takes over its work.
  absl::Duration takeover_after = absl::Seconds(15);
};

// A machine of the cluster that runs on an EC2 instance.
struct Machine {
  std::string id;
  std::string name;
  std::string instance;
  bool up = false;
  // Whether the machine is up, is an active member, and reports no problem.
  bool ready = false;
  // The reason for the cordon, if the machine is cordoned.
  std::optional<std::string> cordon;
};

// The next thing to do about an instance. kComplete ends a lifecycle action, and kClose only marks
// notices as finished in the record.
struct Step {
  enum class Kind : uint8_t { kWait, kCordon, kDrain, kComplete, kUncordon, kRemove, kClose };

  Kind kind = Kind::kWait;
  // The ids of the notices that the step serves.
  std::vector<std::string> notices;
  // The meaning depends on the kind. kCordon and kDrain: the cordon's reason, or empty to keep
  // someone else's. kComplete: the action's result. kClose: why the notices are closed.
  std::string text;
  // The options of a drain.
  bool move_volumes = false;
  absl::Duration timeout;
};

// Returns `record` with `notice` added. A notice that the record already has changes nothing.
Record WithNotice(Record record, const Notice& notice, absl::Time now);

// Returns the next step for the record's instance, or kWait. `machine` is null if the cluster has
// no machine on the instance. `down_for` is how long the machine has been seen to be down.
Step NextStep(const Record& record, const Machine* machine, absl::Duration down_for,
              const Timing& timing, absl::Time now);

// Returns the record as it is after `step` has succeeded.
Record AfterStep(Record record, const Step& step, absl::Time now);

// Returns the record as it is after a drain has failed. Notices whose time is up count as drained.
// `transient` means that the cluster could not be reached, rather than that it could not drain the
// machine.
Record AfterFailedDrain(Record record, const Step& step, bool transient, const Timing& timing,
                        absl::Time now);

}  // namespace uc::aws
