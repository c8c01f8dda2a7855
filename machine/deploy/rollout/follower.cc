#include "machine/deploy/rollout/follower.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/deploy/rollout/journal.h"

namespace uc::rollout {
namespace {

using Progress = v1::StepProgress;

// How often a waiting call checks that its client is still there.
constexpr absl::Duration kClientCheckInterval = absl::Seconds(1);
constexpr absl::Duration kStoreOutageTimeout = absl::Seconds(15);
// The limits on polling for a job's output. The rollout itself never waits for that output.
constexpr absl::Duration kOutputInterval = absl::Milliseconds(250);
constexpr absl::Duration kOutputTimeout = absl::Seconds(2);
constexpr int kMaxOutputReads = 64;
constexpr absl::Duration kBoardInterval = absl::Milliseconds(100);

// Follows one rollout for one client. It compares the mirror with what it has already sent, sends
// the difference, and polls the machines for the output of running jobs.
class Follower {
 public:
  Follower(const store::Mirror& mirror, peers::Peers& peers, const ProgressBoard& board,
           std::string id, bool has_plan, const Listener& listener)
      : mirror_(mirror),
        peers_(peers),
        board_(board),
        id_(std::move(id)),
        has_plan_(has_plan),
        listener_(listener) {}

  absl::Status Run() {
    while (true) {
      const std::optional<ProgressBoard::Entries> unwritten = board_.Read(id_);
      const Updates updates = mirror_.Read([&](const store::ClusterView& view) {
        return CollectUpdates(view, unwritten.value_or(ProgressBoard::Entries()));
      });
      if (!updates.kept) return absl::NotFoundError("the rollout is no longer kept");
      for (const auto& [at, event] : updates.events) Send(event);
      if (updates.outcome) {
        v1::DeployEvent event;
        *event.mutable_outcome() = *updates.outcome;
        listener_.send(event);
        return absl::OkStatus();
      }
      if (absl::Now() >= next_output_) {
        for (auto& [step, job] : running_jobs_) SendOutput(step, job);
        next_output_ = absl::Now() + kOutputInterval;
      }
      // The board has no way to wake a reader, and a new leader may post on it at any time.
      UC_RETURN_IF_ERROR(AwaitChange(mirror_, updates.store_revision, listener_,
                                     unwritten ? kBoardInterval : kOutputInterval));
    }
  }

 private:
  struct Updates {
    int64_t store_revision = 0;
    // False if the store no longer has the rollout's record.
    bool kept = false;
    // The events in the order in which they happened: by stage, and then by store revision.
    std::multimap<std::pair<uint32_t, int64_t>, v1::DeployEvent> events;
    std::optional<v1::Outcome> outcome;
  };

  struct Job {
    peers::Recipient machine;
    std::string replica;
    // How many bytes of the job's output have been read.
    uint64_t offset = 0;
    // How many bytes have been sent. It differs from `offset` where invalid UTF-8 was replaced.
    uint64_t sent = 0;
  };

  Updates CollectUpdates(const store::ClusterView& view, const ProgressBoard::Entries& unwritten) {
    const v1::RolloutRecord* record = view.rollouts.Find(id_);
    Updates updates = {.store_revision = view.revision, .kept = record != nullptr};
    if (record == nullptr) return updates;
    if (record->finished()) updates.outcome = record->outcome();
    // A client that attaches between two stages has no use for the stage that is over.
    const bool between = record->needs_stage() && !record->finished() && !has_plan_;
    if (!stages_.contains(record->first_step()) && !between)
      AddLatestStage(ReadJournal(view, *record), updates);
    if (std::exchange(seen_revision_, view.revision) != view.revision) {
      for (const auto& [step_id, row] : view.progress.Under(id_ + "/"))
        AddProgress(row.value, row.mod_revision, updates);
    }
    for (const Progress& progress : unwritten) AddProgress(progress, view.revision + 1, updates);
    return updates;
  }

  // Queues the progress, unless the client has it or something later.
  void AddProgress(const Progress& progress, int64_t revision, Updates& updates) {
    auto stage = stages_.upper_bound(progress.step());
    if (stage == stages_.begin() || progress.step() >= (--stage)->second) return;
    const auto [sent, first] = sent_states_.try_emplace(progress.step());
    const bool ended = !first && sent->second.first != Progress::STATE_RUNNING;
    // Only a new leader's failure of a step overrules that the last leader saw it done.
    if (ended && progress.state() != Progress::STATE_FAILED) return;
    const std::pair state(progress.state(), progress.detail());
    if (std::exchange(sent->second, state) == state) return;
    v1::DeployEvent event;
    *event.mutable_progress() = progress;
    updates.events.emplace(std::pair(stage->first, revision), std::move(event));
  }

  // Records the journal's latest stage and its jobs, and queues the stage's steps if the client
  // lacks them.
  void AddLatestStage(const Journal& journal, Updates& updates) {
    const uint32_t first = journal.record.first_step();
    if (has_plan_ && stages_.empty()) stages_[0] = EndOfFirstStage(journal);
    stages_[first] = journal.record.end_step();
    if (!journal.steps.empty() && (first > 0 || !has_plan_)) {
      v1::DeployEvent event;
      *event.mutable_leg() = journal.LatestStage();
      updates.events.emplace(std::pair(first, 0), std::move(event));
    }
    for (uint32_t index = 0; index < journal.steps.size(); ++index) {
      const v1::Step& step = journal.steps[index];
      if (step.kind() != v1::Step::KIND_RUN_JOB) continue;
      jobs_[index] = {{step.machine_id(), step.machine(), kOutputTimeout}, step.replica().name()};
    }
  }

  // The first stage has only removals after its commit, and no stage begins with a removal.
  static uint32_t EndOfFirstStage(const Journal& journal) {
    auto step = std::ranges::find(journal.steps, v1::Step::KIND_COMMIT, &v1::Step::kind);
    if (step != journal.steps.end()) ++step;
    while (step != journal.steps.end() && step->kind() == v1::Step::KIND_REMOVE) ++step;
    return step - journal.steps.begin();
  }

  // Sends an event. The last output of a job goes out before the event that ends the job.
  void Send(const v1::DeployEvent& event) {
    const uint32_t step = event.progress().step();
    if (event.has_progress() && jobs_.contains(step)) {
      Job& job = running_jobs_.try_emplace(step, jobs_.at(step)).first->second;
      if (event.progress().state() != Progress::STATE_RUNNING) {
        SendOutput(step, job);
        running_jobs_.erase(step);
      }
    }
    listener_.send(event);
  }

  void SendOutput(uint32_t step, Job& job) {
    for (int reads = 0; reads < kMaxOutputReads; ++reads) {
      v1::Query query;
      query.mutable_read_output()->set_replica(job.replica);
      query.mutable_read_output()->set_offset(job.offset);
      const v1::MachineReply reply = peers::Broadcast(peers_, {job.machine}, query).at(0);
      const v1::ReadOutputResponse& output = reply.payload().read_output();
      if (output.text().empty()) return;
      v1::DeployEvent event;
      event.mutable_job_output()->set_step(step);
      event.mutable_job_output()->set_text(output.text());
      event.mutable_job_output()->set_offset(
          std::exchange(job.sent, job.sent + output.text().size()));
      job.offset = output.offset();
      listener_.send(event);
    }
  }

  const store::Mirror& mirror_;
  peers::Peers& peers_;
  const ProgressBoard& board_;
  const std::string id_;
  const bool has_plan_;
  const Listener& listener_;

  // For each stage that the client knows, the index of its first step and the index past its last.
  std::map<uint32_t, uint32_t> stages_;
  // The state and the detail that were last sent for each step.
  std::map<uint32_t, std::pair<Progress::State, std::string>> sent_states_;
  // All jobs, and the running ones, by step.
  std::map<uint32_t, Job> jobs_;
  std::map<uint32_t, Job> running_jobs_;
  int64_t seen_revision_ = 0;
  absl::Time next_output_ = absl::InfinitePast();
};

}  // namespace

absl::Status AwaitChange(const store::Mirror& mirror, int64_t revision, const Listener& listener,
                         absl::Duration timeout) {
  const absl::Time began = absl::Now();
  absl::Time connected_at = began;
  while (!listener.gone()) {
    absl::Status status =
        mirror.Await([&](const store::ClusterView& view) { return view.revision != revision; },
                     std::min(kClientCheckInterval, timeout));
    if (!absl::IsDeadlineExceeded(status)) return status;
    if (mirror.Read([](const store::ClusterView& view) { return view.connected; })) {
      connected_at = absl::Now();
      if (connected_at - began >= timeout) return absl::OkStatus();
    }
    if (absl::Now() - connected_at > kStoreOutageTimeout) {
      return absl::UnavailableError("this machine has lost touch with the cluster's store");
    }
  }
  return absl::CancelledError("the client has gone");
}

absl::Status FollowRollout(const store::Mirror& mirror, peers::Peers& peers,
                           const ProgressBoard& board, const std::string& project,
                           uint64_t revision, bool has_plan, const Listener& listener) {
  v1::DeployEvent started;
  started.mutable_started()->set_revision(revision);
  listener.send(started);
  return Follower(mirror, peers, board, store::keys::RevisionId(project, revision), has_plan,
                  listener)
      .Run();
}

}  // namespace uc::rollout
