// The policy of a rollout: a single-threaded function from events to commands. It has no clock, and
// does no I/O.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "uc/v1/plan.pb.h"

namespace uc {

class Rollout {
 public:
  // How long a step is tried again after its first passing error. A dead machine's lease ends well
  // within it, and then no other machine waits for that one.
  static constexpr absl::Duration kRetryPeriod = absl::Seconds(20);
  // How many steps may keep one machine's engine busy.
  static constexpr int kEngineStepsPerMachine = 8;

  // The rollout has a leader, or the time given by NextTick has come.
  struct Tick {};
  struct StepEnded {
    uint32_t step = 0;
    absl::Status status;
    std::string detail;
    // Of the container, if that is what failed.
    std::string output;
  };
  using Event = std::variant<Tick, StepEnded>;

  // A step has begun or ended. With the first, its change to the store is due too.
  struct Record {
    v1::StepProgress progress;
  };
  // Answered by exactly one StepEnded.
  struct Run {
    uint32_t step = 0;
  };
  // The last command: nothing runs any more. With a failure, the rollout pauses.
  struct End {
    std::optional<StepEnded> failure;
  };
  using Command = std::variant<Record, Run, End>;

  // `journal` is what earlier leaders recorded. Steps that they left running are run again.
  Rollout(const std::vector<v1::Step>& steps, const std::vector<v1::StepProgress>& journal);

  // Advances by one event. The caller journals the commands, then runs them.
  std::vector<Command> Handle(const Event& event, absl::Time now);

  absl::Time NextTick() const;

 private:
  struct Node {
    v1::Step::Kind kind = v1::Step::KIND_UNSPECIFIED;
    // Empty if the step does not load an engine.
    std::string engine;
    std::vector<uint32_t> dependants;
    int waiting_for = 0;
    absl::Time began;
    absl::Time give_up_at = absl::InfiniteFuture();
    int attempts = 0;
  };

  void OnStepEnded(const StepEnded& ended, absl::Time now, std::vector<Command>& commands);
  void Release(uint32_t step);
  void Launch(std::set<uint32_t>& steps, absl::Time now, std::vector<Command>& commands);

  std::vector<Node> nodes_;
  std::set<uint32_t> ready_;
  // Those that an earlier leader left running.
  std::set<uint32_t> inherited_;
  std::multimap<absl::Time, uint32_t> retries_;
  std::map<std::string, int> engine_load_;
  // Begun and not ended, whether running or waiting for a retry.
  int open_ = 0;
  std::optional<StepEnded> failure_;
  bool ended_ = false;
};

}  // namespace uc
