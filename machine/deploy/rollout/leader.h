// All decisions of a rollout's leader: what to write, which commands to send to which machines, and
// when to plan another stage.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/journal_writer.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/peer.pb.h"

namespace uc::rollout {

// Leads one rollout, through all its stages. It has no clock and does no I/O, so the same code runs
// in the daemon (leader_driver.h) and in the simulation. Not thread-safe.
//
// Until the leader has finished, its caller repeats these calls:
// 1. PlanStage if needs_stage() is true, and otherwise Advance.
// 2. AddGuards, a commit and OnCommitted, for each returned transaction in order.
// 3. TakeCalls, once the view shows those transactions.
class Leader {
 public:
  // A command for the caller to send to a machine. The result comes back as a Reply with this id.
  struct Call {
    uint64_t id = 0;
    std::string machine_id;
    v1::MachineCommand command;
    absl::Duration timeout;
  };

  struct Reply {
    uint64_t call = 0;
    absl::StatusOr<v1::CommandResult> result;
  };

  // `view` must include every write of earlier leaders, and `record` must be the record in that
  // view. `lock` is the guard of the project's lock.
  Leader(const store::ClusterView& view, const v1::RolloutRecord& record, const store::Codec& codec,
         store::Transaction::Guard lock);

  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;

  bool undoing() const { return journal_.record.undo(); }
  bool finished() const { return journal_.record.finished(); }
  bool needs_stage() const { return journal_.record.needs_stage(); }

  // Feeds the replies and the time to the current stage, and returns the transactions to commit. A
  // reply may be stale, or come twice. Aborted if a machine has heard from a later leader.
  absl::StatusOr<std::vector<store::Transaction>> Advance(const std::vector<Reply>& replies,
                                                          const store::ClusterView& view,
                                                          absl::Time now);
  // Plans the next stage, which is a resumption or an undo, and returns the transactions that
  // record it.
  std::vector<store::Transaction> PlanStage(const store::ClusterView& view,
                                            const ClusterSnapshot& snapshot, absl::Time now);

  // Adds the guards under which the transaction may be committed: the lock is still held, and the
  // journal version is unchanged since the last commit. So no late copy of an earlier transaction
  // can apply. The version is a small key of its own, because the record grows with the project.
  void AddGuards(store::Transaction& transaction) const;
  void OnCommitted(int64_t revision) { journal_version_ = revision; }

  // Returns the calls for the steps that are due. Each call is returned once.
  std::vector<Call> TakeCalls(const store::ClusterView& view);

  // Returns the progress that is not in the store yet: see journal_writer.h.
  const std::vector<v1::StepProgress>& unwritten_progress() const {
    return writer_.held_progress();
  }

  // Returns when to call Advance, if neither a reply nor a request to cancel comes first.
  absl::Time NextTick() const;

 private:
  // The calls for one step, or for several route changes that share their calls. The steps end when
  // every call has been answered.
  struct CallGroup {
    std::vector<uint32_t> steps;
    // The machine of each unanswered call, by the call's id.
    std::map<uint64_t, std::string> awaited;
    Rollout::StepEnded ended;
    // Whether the calls count as `routing_calls_`.
    bool routing = false;
  };

  void BeginStage();
  void FinishCallGroup(CallGroup call_group);
  std::vector<std::vector<uint32_t>> TakeDueSteps();
  // Returns how long the machines are to wait in the next call for an unrouting.
  absl::Duration NextDrainWait(uint32_t step) const;
  void HandleReply(const Reply& reply, const store::ClusterView& view, absl::Time now);
  // Returns the ids of the machines that get a command for the steps.
  std::vector<std::string> MachinesFor(const std::vector<uint32_t>& steps,
                                       const store::ClusterView& view) const;
  // Returns the unrouting that shares its calls with this step, or else the step itself.
  uint32_t LeadingStepOf(uint32_t step) const;
  // Returns whether a step's calls end soon, and so are worth waiting for to share the next ones.
  bool IsBriefRouteChange(uint32_t step) const;
  // Returns why the rollout is to be undone now, if it has been cancelled or has run out of time.
  std::optional<std::string> InterruptCause(const store::ClusterView& view, absl::Time now) const;
  std::vector<v1::Step> PlanStageSteps(const store::ClusterView& view,
                                       const plan::ClusterState& observed, absl::Time now);
  // Completes the transaction with a new journal version, the record if that has changed, and its
  // topics.
  void Complete(store::Transaction& transaction, const store::ClusterView& view);

  const store::Codec& codec_;
  const store::Transaction::Guard lock_;
  v1::Fence fence_;
  Journal journal_;
  JournalWriter writer_;
  int64_t journal_version_;
  // The record as it was last written, serialized.
  std::string written_record_;
  // True until something has been written to the journal under this lock.
  bool lock_unproven_;

  // The state machine of the latest stage.
  std::optional<Rollout> rollout_;
  bool interrupted_ = false;
  // The stops that a start on the same machine waits for. Such a stop fails if its machine is lost.
  std::set<uint32_t> stops_before_start_;
  // The routing steps that an unrouting follows, and that no other service waits for. They need not
  // wait for Caddy, because the unrouting's wait covers both.
  std::set<uint32_t> routings_before_unroute_;
  // The events for the next call of Advance.
  std::deque<Rollout::Event> events_;
  // The steps that have begun, and whose calls TakeCalls has yet to return.
  std::set<uint32_t> due_steps_;
  // The due steps whose shared call failed. Each gets its own call, to learn which step failed.
  std::set<uint32_t> retry_singly_;
  // The call groups, by the id of their first call.
  std::map<uint64_t, CallGroup> call_groups_;
  // The group of each unanswered call, by the call's id.
  std::map<uint64_t, uint64_t> calls_;
  size_t routing_calls_ = 0;
  uint64_t last_call_ = 0;
};

}  // namespace uc::rollout
