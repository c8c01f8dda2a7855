// All that the leader of a rollout decides: what to write, whom to order, and what to plan next. It
// has no clock and does no I/O, so the same code runs in leading.h's thread and in simulation.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/journal.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/peer.pb.h"

namespace uc {

// Each turn of its caller's loop is: Advance or PlanLeg; Seal, commit and NoteCommit for each
// transaction in order; and, once the view shows those, TakeCalls.
class Leader {
 public:
  struct Call {
    uint64_t id = 0;
    std::string machine_id;
    v1::Order order;
    absl::Duration timeout;
  };

  struct Reply {
    uint64_t call = 0;
    absl::StatusOr<v1::OrderResult> result;
  };

  // The view must hold every write of earlier leaders, and `record` must be the view's own. `lock`
  // is the guard of the project's lock.
  Leader(const ClusterView& view, const v1::RolloutRecord& record, const Codec& codec,
         Transaction::Guard lock);

  bool finished() const { return journal_.record.finished(); }
  bool needs_leg() const { return journal_.record.needs_leg(); }

  // Aborted if a machine has heard from a later leader. A reply may be stale, or come twice.
  absl::StatusOr<std::vector<Transaction>> Advance(const std::vector<Reply>& replies,
                                                   const ClusterView& view, absl::Time now);
  std::vector<Transaction> PlanLeg(const ClusterView& view, const Census& census, absl::Time now);

  // Adds the guards under which it may be committed: the lock, and that nothing has been written to
  // the journal since the last commit, so that no late copy of an earlier transaction can apply.
  // A small key tells that, for the record grows with the project and every machine gets each
  // write.
  void Seal(Transaction& transaction) const;
  void NoteCommit(int64_t revision) { journal_revision_ = revision; }

  std::vector<Call> TakeCalls(const ClusterView& view);

  // When to Advance, if neither a reply nor a request to cancel comes first.
  absl::Time NextTick() const;

 private:
  // The calls for one step, or for several changes of routes that share them.
  struct Gathering {
    std::vector<uint32_t> steps;
    // The machine of each call that has not been answered.
    std::map<uint64_t, std::string> awaited;
    Rollout::StepEnded ended;
  };

  void BeginLeg();
  void Conclude(Gathering gathering);
  std::vector<std::vector<uint32_t>> TakeDueSteps();
  void Gather(const Reply& reply, const ClusterView& view);
  std::optional<std::string> Interruption(const ClusterView& view, absl::Time now) const;
  std::vector<v1::Step> PlanNext(const ClusterView& view, const ClusterState& observed,
                                 absl::Time now);
  void AddRecord(Transaction& transaction);

  const Codec& codec_;
  const Transaction::Guard lock_;
  v1::Fence fence_;
  Journal journal_;
  int64_t journal_revision_;
  // As it was last written.
  std::string written_record_;
  bool unproven_ = true;

  // Of the latest leg.
  std::optional<Rollout> rollout_;
  bool interrupted_ = false;
  // The stops that a start on the same machine waits for.
  std::set<uint32_t> vacating_;
  // The routings that an unrouting follows, and that no other service waits for. One wait for Caddy
  // will do for both.
  std::set<uint32_t> overtaken_;
  std::vector<Rollout::Event> events_;
  std::set<uint32_t> due_;
  // Those of `due_` that failed together, and must be asked for one by one to learn which did.
  std::set<uint32_t> suspects_;
  // By the first of their calls.
  std::map<uint64_t, Gathering> gatherings_;
  // The gathering of each call that has not been answered.
  std::map<uint64_t, uint64_t> calls_;
  size_t routing_calls_ = 0;
  uint64_t last_call_ = 0;
};

}  // namespace uc
