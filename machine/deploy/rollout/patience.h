// Decides how long a rollout waits for the replicas of a new service.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "uc/v1/peer.pb.h"
#include "uc/v1/plan.pb.h"

namespace uc::rollout {

// A replica's machine sees only that replica, and so never gives up one that may still come up.
// This class sees all the steps of a stage, and knows whether another replica may yet help. It has
// no clock and does no I/O. A new leader begins its waits again.
class Patience {
 public:
  // With its undo, a broken first deploy then ends in about two minutes.
  static constexpr absl::Duration kLimit = absl::Seconds(110);
  // How long a failing replica has to profit from another that has become ready or has completed.
  static constexpr absl::Duration kGrace = absl::Seconds(30);

  // Returns how long a replica that reports `pending` is waited for, by its own settings.
  static absl::Duration LimitOf(const v1::CommandResult::Pending& pending);

  explicit Patience(const v1::Leg& stage);

  void OnBegun(uint32_t step, absl::Time now);
  // `unprobed` is as in CommandResult. A time in the future stands for that of the next report.
  void OnEnded(uint32_t step, bool unprobed, absl::Time now);
  // Takes a report on an open step, and returns whether the step is to fail now.
  bool GivesUp(uint32_t step, const v1::CommandResult::Pending& pending, absl::Time now);

 private:
  // What is known of one replica.
  struct Watched {
    std::string service;
    int open_steps = 0;
    bool failing = false;
    absl::Time ended_at = absl::InfinitePast();
    // Whether the replica may be setting up, though it counts as ready.
    bool unprobed = false;
  };

  // What a step of a replica is about.
  struct Subject {
    std::string replica;
    // Whether the step waits for a container that others of the project may need.
    bool brings_up = false;
  };

  std::map<uint32_t, Subject> subjects_;
  // By service, the services whose start it has waited for, or whose containers it joins.
  std::map<std::string, std::set<std::string>> dependencies_;
  // By the replica's name.
  std::map<std::string, Watched> replicas_;
  std::map<uint32_t, absl::Time> began_;
};

}  // namespace uc::rollout
