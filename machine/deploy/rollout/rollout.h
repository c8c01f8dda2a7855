// The policy of one leg of a rollout: a single-threaded function from events to commands. It has no
// clock, and does no I/O.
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

  // What follows the leg.
  enum class Verdict {
    kNone,
    // A machine was lost. What does not wait for it goes on, and then the rest is planned again.
    kReplan,
    // What has begun is seen to its end. In an undo, all that can still be done is.
    kPause,
    // What has begun is dropped, but for a job.
    kUndo,
  };

  // The rollout has a leader, or the time given by NextTick has come.
  struct Tick {};
  // It is to be undone now, whatever is running. Too late after the commit, and in an undo.
  struct Interrupt {
    std::string cause;
  };
  struct StepEnded {
    uint32_t step = 0;
    // Unknown for the replica's own failure, which is worded to follow its name.
    absl::Status status;
    std::string detail;
    // Of the container, if that is what failed.
    std::string output;
    // It is a job, and nobody can say how it ended.
    bool unknown = false;
    // The step's machine has no lease.
    bool machine_lost = false;
  };
  using Event = std::variant<Tick, Interrupt, StepEnded>;

  // A step has begun or ended. With the first, its change to the store is due too.
  struct Record {
    v1::StepProgress progress;
  };
  // Answered by one StepEnded, unless the step is dropped first.
  struct Run {
    uint32_t step = 0;
  };
  // An update is not going to commit, because of a step's failure or else of `cause`.
  struct Decide {
    Verdict verdict = Verdict::kNone;
    std::optional<v1::StepProgress> failed;
    std::string cause;
    // What failed is a job, and nobody can say how it ended.
    bool unknown = false;
  };
  // The last command: nothing runs any more.
  struct End {
    Verdict verdict = Verdict::kNone;
  };
  using Command = std::variant<Record, Run, Decide, End>;

  // `journal` and `decided` are what earlier leaders recorded. Steps that they left running are run
  // again. An undo that goes on after a failure pauses at its end, unless it is `unattended`.
  Rollout(v1::Leg leg, const std::map<uint32_t, v1::StepProgress>& journal, Verdict decided,
          bool unattended = false);

  // Advances by one event. The caller journals the commands, then runs them.
  std::vector<Command> Handle(const Event& event, absl::Time now);

  absl::Time NextTick() const;

 private:
  struct Node {
    std::vector<uint32_t> dependants;
    int waiting_for = 0;
    absl::Time began;
    absl::Time give_up_at = absl::InfiniteFuture();
    int attempts = 0;
    // At any attempt: a machine that is back just now has not had its chance.
    bool machine_lost = false;
  };

  const v1::Step& StepAt(uint32_t step) const { return leg_.steps(Offset(step)); }
  Node& NodeAt(uint32_t step) { return nodes_.at(Offset(step)); }
  int Offset(uint32_t step) const { return static_cast<int>(step - leg_.first_step()); }

  void OnInterrupt(const Interrupt& interrupt);
  void OnStepEnded(const StepEnded& ended);
  void OnFailure(const StepEnded& ended);
  // Whether the steps that wait for it may begin.
  bool Releases(uint32_t step, v1::StepProgress::State state) const;
  void Drop(bool jobs_too);
  v1::StepProgress Close(uint32_t step, v1::StepProgress::State state, const std::string& detail,
                         const std::string& output = "");
  void Launch(std::set<uint32_t>& steps, bool journalled);

  const v1::Leg leg_;
  const bool unattended_;
  std::vector<Node> nodes_;
  std::set<uint32_t> ready_;
  // Those that an earlier leader left running.
  std::set<uint32_t> inherited_;
  // Begun and not ended, whether running or waiting for their time.
  std::set<uint32_t> open_;
  // When a step is to be tried again, or a wait is over.
  std::multimap<absl::Time, uint32_t> timers_;
  std::map<std::string, int> engine_load_;
  Verdict verdict_;
  bool interrupted_ = false;
  bool concluded_ = false;
  bool ended_ = false;

  // Of the call to Handle that is under way.
  absl::Time now_;
  std::vector<Command> commands_;
};

}  // namespace uc
