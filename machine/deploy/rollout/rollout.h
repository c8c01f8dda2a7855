// The state machine that runs one stage of a rollout.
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
#include "machine/deploy/rollout/patience.h"
#include "uc/v1/plan.pb.h"

namespace uc::rollout {

// Decides when each step of one stage begins, when it is tried again, and what follows a failure.
// It turns events into commands, has no clock and does no I/O. The Leader creates one for each
// stage. Not thread-safe.
class Rollout {
 public:
  // How long a step is retried after its first transient error. A dead machine's lease ends well
  // within this time, and after that no other machine waits for the dead one.
  static constexpr absl::Duration kRetryPeriod = absl::Seconds(20);
  // A step that has taken this long, and has then timed out on its machine, is not tried again. Its
  // engine hangs, and another attempt would take as long.
  static constexpr absl::Duration kHungAfter = absl::Seconds(90);
  // An unrouting first waits this long, in which ordinary requests end. What is still open then
  // counts as a stream, and the step is run again for the rest of its duration.
  static constexpr absl::Duration kRequestTime = absl::Seconds(2);
  // How many steps may keep one machine's engine busy at once.
  static constexpr int kEngineStepsPerMachine = 8;

  // What follows the stage. The code compares verdicts, so their order matters: later is more
  // severe.
  enum class Verdict {
    kNone,
    // A machine was lost. Steps that do not wait for it continue, and then the rest is planned
    // again.
    kReplan,
    // Steps that have begun run to their end. In an undo, so does every step that can still begin.
    kPause,
    // Steps that have begun are dropped, except for jobs that can still finish.
    kUndo,
  };

  // The three events follow. A Tick comes when a leader takes the stage over, and at the time that
  // NextTick returns.
  struct Tick {};
  // Asks to undo the rollout now, whatever is running. It is ignored after the commit, and in an
  // undo.
  struct Interrupt {
    std::string cause;
  };
  // Reports the result of a RunStep command.
  struct StepEnded {
    uint32_t step = 0;
    // The code Unknown means that the replica itself failed. The message then follows the replica's
    // name.
    absl::Status status;
    std::string detail;
    // The last output of the container, if the container failed.
    std::string output;
    // The step is a job, and its result is not known.
    bool unknown = false;
    // The step's machine has no lease.
    bool machine_lost = false;
    // The step is an unrouting, and its replica still had requests or streams open.
    bool still_open = false;
    // Set if the step's replica has been started, and has not come up yet. `detail` then says what
    // is awaited, and `status` how the step fails if it is given up.
    std::optional<v1::CommandResult::Pending> pending;
    // See CommandResult.unprobed.
    bool unprobed = false;
    // What the user may change, if the replica has failed.
    std::string advice;
  };
  using Event = std::variant<Tick, Interrupt, StepEnded>;

  // The four commands follow. RecordProgress journals that a step has begun or ended. When a step
  // begins, its own change to the store is written too.
  struct RecordProgress {
    v1::StepProgress progress;
  };
  // Runs a step. One StepEnded answers it, unless the step is dropped first.
  struct RunStep {
    uint32_t step = 0;
  };
  // Journals that an update will not commit, because of the step in `failed` or else because of
  // `cause`.
  struct RecordDecision {
    Verdict verdict = Verdict::kNone;
    std::optional<v1::StepProgress> failed;
    std::string cause;
    // The failed step is a job, and its result is not known.
    bool unknown = false;
    std::string advice;
  };
  // The last command of the stage. No step is running any more.
  struct EndStage {
    Verdict verdict = Verdict::kNone;
  };
  using Command = std::variant<RecordProgress, RunStep, RecordDecision, EndStage>;

  // `journal` and `decided` are what earlier leaders recorded. Steps that those leaders left
  // running are run again. An undo that continues after a failure pauses at its end, unless it is
  // `unattended`.
  Rollout(v1::Leg stage, const std::map<uint32_t, v1::StepProgress>& journal, Verdict decided,
          bool unattended = false);

  // Advances by one event. The caller journals the commands, then runs them.
  std::vector<Command> Handle(const Event& event, absl::Time now);

  // Returns whether a running step's progress says that it only waits for streams.
  static bool AwaitsStreams(const v1::StepProgress& progress) { return !progress.detail().empty(); }

  // An idle connection counts as drained but stays open, so a call may begin on it. An unrouting
  // that is done is therefore run once more if its stop comes later. Returns how long that run may
  // wait, or nothing if the step is in no such run.
  std::optional<absl::Duration> RecheckTime(uint32_t step) const;

  // Returns whether another step waits to hear that the container of this start has been started.
  bool IsStartAwaited(uint32_t step) const {
    return !nodes_.at(Offset(step)).start_dependants.empty();
  }

  // An unrouting begins together with the routing of its replacement, if both replicas have the
  // same ports. The two are then one *switch*: one write, and one call to each machine. Returns the
  // unrouting that switches with this routing, if there is one.
  std::optional<uint32_t> SwitchOf(uint32_t route) const {
    return nodes_.at(Offset(route)).switches;
  }

  // Returns the steps that directly wait for this step, and have not begun.
  const std::vector<uint32_t>& DependantsOf(uint32_t step) const {
    return nodes_.at(Offset(step)).dependants;
  }

  // Returns when the next Tick is due.
  absl::Time NextTick() const;

 private:
  // The scheduling state of one step.
  struct Node {
    std::vector<uint32_t> dependants;
    // The steps that still wait for this step's container to be started or, if this step is a
    // routing, for it to begin.
    std::vector<uint32_t> start_dependants;
    // The other half of a switch, for both the routing and the unrouting.
    std::optional<uint32_t> switches;
    bool loads_engine = false;
    // What the step's replica was last reported to wait for, and what the journal says of that.
    std::string awaited;
    std::string awaited_in_journal;
    int waiting_for = 0;
    absl::Time began;
    absl::Time give_up_at = absl::InfiniteFuture();
    int attempts = 0;
    // Whether the machine was lost at any attempt. A machine that has only just returned has not
    // had a fair chance.
    bool machine_lost = false;
    bool awaits_streams = false;
    // When an unrouting found nothing open. Unset once it has been run again.
    std::optional<absl::Time> drained_at;
  };

  const v1::Step& StepAt(uint32_t step) const { return stage_.steps(Offset(step)); }
  Node& NodeAt(uint32_t step) { return nodes_.at(Offset(step)); }
  int Offset(uint32_t step) const { return static_cast<int>(step - stage_.first_step()); }

  void PairSwitches();
  void OnInterrupt(const Interrupt& interrupt);
  void OnStepEnded(const StepEnded& ended);
  void OnStillOpen(const StepEnded& ended);
  void OnPending(const StepEnded& ended, const v1::CommandResult::Pending& pending);
  // Journals that a step is running, with what it waits for if that is worth showing.
  void RecordRunning(uint32_t step, const std::string& detail);
  void ReleaseEngine(uint32_t step);
  // Counts one prerequisite of each of the steps as met.
  void Unblock(const std::vector<uint32_t>& steps);
  // Notes that an unrouting only waits for streams. If it has `no_wait`, the steps after its
  // replica's stop no longer wait for that stop, except for the commit.
  void BeginAwaitingStreams(uint32_t unroute);
  // Returns whether the stop must wait for a recheck of its unrouting, and begins that if it is
  // due.
  bool AwaitsRecheck(const v1::Step& stop);
  void OnFailure(const StepEnded& ended);
  // Returns whether the steps that wait for `step` may begin once it is in `state`.
  bool UnblocksDependants(uint32_t step, v1::StepProgress::State state) const;
  void DropOpenSteps(bool jobs_too);
  v1::StepProgress EndStep(uint32_t step, v1::StepProgress::State state, const std::string& detail,
                           const std::string& output = "", bool unprobed = false);
  // Begins those of `steps` that can begin now, and erases them from the set. `journalled` says
  // that an earlier leader has already recorded their beginning.
  void BeginSteps(std::set<uint32_t>& steps, bool journalled);

  const v1::Leg stage_;
  const bool unattended_;
  Patience patience_;
  std::vector<Node> nodes_;
  // The steps that wait for no other step, and have not begun.
  std::set<uint32_t> ready_;
  // The steps that an earlier leader left running.
  std::set<uint32_t> inherited_;
  // The steps that have begun and not ended, whether they are running or waiting for a timer.
  std::set<uint32_t> open_;
  // The times at which a step is to be retried, or a wait step is over.
  std::multimap<absl::Time, uint32_t> timers_;
  // The unroutings that are being run once more, each with what was left of its period.
  std::map<uint32_t, absl::Duration> rechecks_;
  // The names of the replicas of which a step has failed or was dropped.
  std::set<std::string> given_up_;
  std::map<std::string, int> engine_load_;
  Verdict verdict_;
  bool interrupted_ = false;
  bool commit_begun_ = false;
  bool ended_ = false;

  // The time and the result of the current call of Handle.
  absl::Time now_;
  std::vector<Command> commands_;
};

}  // namespace uc::rollout
