#include "machine/rollout/leader.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/status.h"
#include "machine/rollout/journal.h"

namespace uc {
namespace {

constexpr absl::Duration kStoreRetryDelay = absl::Milliseconds(200);
// Each command writes at most two keys, and the commit four.
constexpr size_t kCommandsPerTransaction = Transaction::kMaxWrites / 4;

// These only bound a machine that hangs: each order has its own limit there, and a dead machine is
// noticed within seconds.
absl::Duration OrderTimeout(v1::Step::Kind kind) {
  switch (kind) {
    case v1::Step::KIND_FETCH_IMAGE:
      return absl::Hours(2);
    case v1::Step::KIND_START:
      return absl::Minutes(40);
    default:
      return absl::Minutes(3);
  }
}

void FillOrder(const v1::Step& step, v1::Order& order) {
  const std::string& replica = step.replica().name();
  switch (step.kind()) {
    case v1::Step::KIND_FETCH_IMAGE:
      order.mutable_fetch_image()->set_image(step.image());
      return order.mutable_fetch_image()->set_pull_policy(step.pull_policy());
    case v1::Step::KIND_START:
      return order.set_start(replica);
    case v1::Step::KIND_MONITOR:
      return order.set_monitor(replica);
    case v1::Step::KIND_UNROUTE:
      return order.mutable_confirm_routes()->add_drain(replica);
    case v1::Step::KIND_STOP:
      return order.set_stop(replica);
    case v1::Step::KIND_REMOVE:
      return order.set_remove(replica);
    default:
      return order.mutable_confirm_routes()->set_routed(replica);
  }
}

class Leader {
 public:
  Leader(Journal journal, v1::Fence fence, const Transaction::Guard& lock, Mirror& mirror,
         Peers& peers)
      : journal_(std::move(journal)),
        fence_(std::move(fence)),
        lock_(lock),
        mirror_(mirror),
        peers_(peers) {}

  absl::Status Run(const Cancellation& stopping) {
    const Cancellation::Hook wake(stopping, [this] { replies_->Push(Reply()); });
    absl::Status status = Loop(stopping);
    // Calls in flight refer to `abandoned_`.
    abandoned_.Cancel();
    while (!gathering_.empty()) {
      for (const Reply& reply : replies_->PopAll()) Gather(reply);
    }
    return status;
  }

 private:
  // One machine's answer to one step. With no step, it only wakes the loop.
  struct Reply {
    std::optional<uint32_t> step;
    std::string machine_id;
    absl::StatusOr<v1::OrderResult> result = v1::OrderResult();
  };

  struct Gathering {
    size_t awaited = 0;
    Rollout::StepEnded ended;
  };

  absl::Status Loop(const Cancellation& stopping) {
    Rollout rollout(journal_.steps, journal_.progress);
    std::vector<Rollout::Event> events;
    while (!stopping.cancelled()) {
      events.emplace_back(Rollout::Tick{});
      std::vector<Rollout::Command> commands;
      for (const Rollout::Event& event : std::exchange(events, {})) {
        for (Rollout::Command& command : rollout.Handle(event, absl::Now()))
          commands.push_back(std::move(command));
      }
      UC_RETURN_IF_ERROR(Write(commands, stopping));
      if (journal_.record.finished()) return absl::OkStatus();
      for (const Rollout::Command& command : commands) {
        if (const auto* run = std::get_if<Rollout::Run>(&command)) Dispatch(run->step);
      }
      for (const Reply& reply : replies_->PopAll(rollout.NextTick())) {
        if (absl::IsAborted(reply.result.status())) {
          Gather(reply);
          fenced_ = reply.result.status();
        } else if (std::optional<Rollout::StepEnded> ended = Gather(reply)) {
          events.emplace_back(*std::move(ended));
        }
      }
      UC_RETURN_IF_ERROR(fenced_);
    }
    return absl::CancelledError("the daemon is stopping");
  }

  // Any prefix of the commands is a journal that another leader can go on from.
  absl::Status Write(const std::vector<Rollout::Command>& commands, const Cancellation& stopping) {
    for (auto next = commands.begin(); next != commands.end();) {
      const auto end = next + std::min<ptrdiff_t>(kCommandsPerTransaction, commands.end() - next);
      Transaction transaction =
          RecordCommands(journal_, mirror_.codec(), {std::exchange(next, end), end});
      if (transaction.puts.empty()) continue;
      transaction.guards = {lock_};
      absl::StatusOr<int64_t> revision = mirror_.store().Commit(transaction);
      // Without quorum there is nothing to do but wait: the guard tells if the lock outlived that.
      while (IsTransient(revision.status()) && stopping.Sleep(kStoreRetryDelay)) {
        revision = mirror_.store().Commit(transaction);
      }
      UC_ASSIGN_OR_RETURN(store_revision_, std::move(revision));
    }
    return absl::OkStatus();
  }

  void Dispatch(uint32_t index) {
    const v1::Step& step = journal_.steps[index];
    v1::Order order;
    order.set_project(journal_.record.project());
    *order.mutable_fence() = fence_;
    order.set_store_revision(store_revision_);
    FillOrder(step, order);

    const std::vector<std::string> machines = MachinesFor(step);
    gathering_[index] = {.awaited = std::max<size_t>(machines.size(), 1), .ended = {.step = index}};
    if (machines.empty()) replies_->Push({index, "", v1::OrderResult()});
    for (const std::string& machine_id : machines) {
      peers_.Instruct(
          {machine_id, OrderTimeout(step.kind()), &abandoned_}, order,
          [replies = replies_, index, machine_id](absl::StatusOr<v1::OrderResult> result) {
            replies->Push({index, machine_id, std::move(result)});
          });
    }
  }

  static bool ConcernsEveryone(const v1::Step& step) {
    return step.kind() == v1::Step::KIND_ROUTE || step.kind() == v1::Step::KIND_UNROUTE;
  }

  std::vector<std::string> MachinesFor(const v1::Step& step) const {
    std::vector<std::string> machines;
    if (ConcernsEveryone(step)) {
      mirror_.Read([&](const ClusterView& view) {
        for (const auto& [id, row] : view.live.rows) {
          if (view.machines.Get(id).membership() == v1::Machine::MEMBERSHIP_ACTIVE)
            machines.push_back(id);
        }
      });
    } else if (step.kind() != v1::Step::KIND_COMMIT && !step.machine_absent()) {
      machines.push_back(step.machine_id());
    }
    return machines;
  }

  // Returns how the step ended, once its last machine has answered.
  std::optional<Rollout::StepEnded> Gather(const Reply& reply) {
    if (!reply.step) return std::nullopt;
    Gathering& gathering = gathering_.at(*reply.step);
    Rollout::StepEnded& ended = gathering.ended;
    const v1::Step& step = journal_.steps[*reply.step];
    if (reply.result.ok()) {
      if (!reply.result->detail().empty()) ended.detail = reply.result->detail();
      if (!reply.result->failure().empty())
        ended.status = absl::UnknownError(reply.result->failure());
      ended.output = reply.result->output();
    } else {
      const auto [name, live] = mirror_.Read([&](const ClusterView& view) {
        return std::pair(view.MachineName(reply.machine_id), view.IsLive(reply.machine_id));
      });
      if (step.kind() == v1::Step::KIND_STOP && !live) {
        ended.detail = absl::StrCat("stops when ", name, " returns");
      } else if (ConcernsEveryone(step)) {
        if (live) ended.status = Annotate(reply.result.status(), name);
      } else {
        // Unknown is kept for a replica's own failure.
        const absl::Status& status = reply.result.status();
        ended.status = absl::IsUnknown(status) ? absl::InternalError(status.message()) : status;
      }
    }
    if (--gathering.awaited > 0) return std::nullopt;
    return std::move(gathering_.extract(*reply.step).mapped().ended);
  }

  Journal journal_;
  const v1::Fence fence_;
  const Transaction::Guard& lock_;
  Mirror& mirror_;
  Peers& peers_;

  int64_t store_revision_ = 0;
  absl::Status fenced_;
  Cancellation abandoned_;
  std::map<uint32_t, Gathering> gathering_;
  const std::shared_ptr<Queue<Reply>> replies_ = std::make_shared<Queue<Reply>>();
};

}  // namespace

absl::Status LeadRollout(const std::string& project, const Transaction::Guard& lock, Mirror& mirror,
                         Peers& peers, const Cancellation& stopping) {
  v1::Fence fence;
  fence.set_lock_revision(lock.revision);
  // Taking the lock brought the mirror past every write of earlier leaders.
  std::optional<Journal> journal =
      mirror.Read([&](const ClusterView& view) -> std::optional<Journal> {
        fence.set_epoch(view.settings.Get("").epoch().counter());
        const v1::RolloutRecord* record = view.LastRollout(project);
        if (record == nullptr || record->finished()) return std::nullopt;
        return ReadJournal(view, *record);
      });
  if (!journal) return absl::OkStatus();
  LogInfo("leading revision ", journal->record.revision(), " of ", project, " from step record ",
          journal->progress.size(), " of ", journal->steps.size());
  return Leader(*std::move(journal), fence, lock, mirror, peers).Run(stopping);
}

}  // namespace uc
