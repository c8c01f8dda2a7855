#include "machine/deploy/rollout/leader_driver.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/status.h"
#include "machine/deploy/rollout/leader.h"
#include "machine/deploy/rollout/targeted_plan.h"

namespace uc::rollout {
namespace {

constexpr absl::Duration kStoreRetryDelay = absl::Milliseconds(200);

// The loop around a Leader. It commits the leader's writes, sends its calls, and hands the replies
// back. Only the reply queue is touched by other threads.
class LeaderDriver {
 public:
  LeaderDriver(Leader& leader, const std::string& project, uint64_t revision, store::Mirror& mirror,
               peers::Peers& peers, ProgressBoard& board, const Cancellation& stopping)
      : leader_(leader),
        project_(project),
        id_(store::keys::RevisionId(project, revision)),
        mirror_(mirror),
        peers_(peers),
        board_(board),
        stopping_(stopping) {}

  absl::Status Run() {
    const auto wake = [this] { replies_->Push({.result = v1::CommandResult()}); };
    const Cancellation::Hook on_stop(stopping_, wake);
    const store::Mirror::Subscription on_cancel(mirror_, {store::keys::kCancels + project_}, wake);
    absl::Status status = Loop();
    board_.Remove(id_);
    // Calls in flight refer to `call_cancellation_`, so they must end before this object does.
    call_cancellation_.Cancel();
    while (in_flight_ > 0) AwaitReplies(absl::InfiniteFuture());
    return status;
  }

 private:
  absl::Status Loop() {
    while (!leader_.finished()) {
      // Replies wait while a stage is planned, because the leader counts its calls in flight.
      const std::vector<Leader::Reply> replies =
          leader_.needs_stage() ? std::vector<Leader::Reply>() : AwaitReplies(leader_.NextTick());
      if (stopping_.cancelled()) return absl::CancelledError("the daemon is stopping");
      UC_ASSIGN_OR_RETURN(std::vector<store::Transaction> writes, Decide(replies));
      UC_RETURN_IF_ERROR(Write(writes));
      board_.Post(id_, leader_.unwritten_progress());
      for (const Leader::Call& call :
           mirror_.Read([&](const store::ClusterView& view) { return leader_.TakeCalls(view); })) {
        ++in_flight_;
        peers_.Send({call.machine_id, call.timeout, &call_cancellation_}, call.command,
                    [replies = replies_, id = call.id](absl::StatusOr<v1::CommandResult> result) {
                      replies->Push({id, std::move(result)});
                    });
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<store::Transaction>> Decide(
      const std::vector<Leader::Reply>& replies) {
    if (!leader_.needs_stage()) {
      return mirror_.Read([&](const store::ClusterView& view) {
        return leader_.Advance(replies, view, absl::Now());
      });
    }
    const ClusterSnapshot snapshot =
        leader_.undoing() ? TakeSnapshotForUndo(mirror_, peers_, project_)
                          : TakeSnapshot(mirror_, peers_, project_, ClusterSnapshot::kForPlanning);
    return mirror_.Read([&](const store::ClusterView& view) {
      return leader_.PlanStage(view, snapshot, absl::Now());
    });
  }

  // Commits the transactions in order. Without quorum it can only wait and try again; the guards
  // then show whether the lock has survived.
  absl::Status Write(std::vector<store::Transaction>& writes) {
    int64_t revision = 0;
    for (store::Transaction& transaction : writes) {
      leader_.AddGuards(transaction);
      absl::StatusOr<int64_t> committed = mirror_.store().Commit(transaction);
      while (IsTransient(committed.status()) && stopping_.Sleep(kStoreRetryDelay)) {
        committed = mirror_.store().Commit(transaction);
      }
      UC_ASSIGN_OR_RETURN(revision, std::move(committed));
      leader_.OnCommitted(revision);
    }
    return mirror_.AwaitRevision(revision);
  }

  // Returns the replies that have arrived, waiting until `deadline` for the first. A reply with the
  // call id zero only wakes the loop.
  std::vector<Leader::Reply> AwaitReplies(absl::Time deadline) {
    std::vector<Leader::Reply> replies;
    for (Leader::Reply& reply : replies_->PopAll(deadline)) {
      if (reply.call != 0) replies.push_back(std::move(reply));
    }
    in_flight_ -= replies.size();
    return replies;
  }

  Leader& leader_;
  const std::string& project_;
  const std::string id_;
  store::Mirror& mirror_;
  peers::Peers& peers_;
  ProgressBoard& board_;
  const Cancellation& stopping_;

  Cancellation call_cancellation_;
  size_t in_flight_ = 0;
  const std::shared_ptr<Queue<Leader::Reply>> replies_ = std::make_shared<Queue<Leader::Reply>>();
};

}  // namespace

absl::Status LeadRollout(const std::string& project, const store::Transaction::Guard& lock,
                         store::Mirror& mirror, peers::Peers& peers, ProgressBoard& board,
                         const Cancellation& stopping) {
  const store::Mirror::WakeLock awake(mirror);
  std::optional<Leader> leader;
  uint64_t revision = 0;
  // Taking the lock brought the mirror past every write of earlier leaders.
  mirror.Read([&](const store::ClusterView& view) {
    const v1::RolloutRecord* record = view.OpenRollout(project);
    if (record == nullptr) return;
    revision = record->revision();
    leader.emplace(view, *record, mirror.codec(), lock);
  });
  if (!leader) return absl::OkStatus();
  LogInfo("leading revision ", revision, " of ", project);
  return LeaderDriver(*leader, project, revision, mirror, peers, board, stopping).Run();
}

}  // namespace uc::rollout
