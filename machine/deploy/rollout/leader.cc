#include "machine/deploy/rollout/leader.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/store/topics.h"
#include "proto/convert.h"

namespace uc::rollout {
namespace {

using Step = v1::Step;
using Verdict = Rollout::Verdict;

// Machines that keep coming and going must not keep a rollout open for ever.
constexpr int kMaxLostMachines = 8;
// While this many calls about routes are unanswered, further changes of routes wait and then share
// their calls. So a large deploy does not cost replicas times machines.
constexpr size_t kMaxRoutingCalls = 16;

// These timeouts only matter for a machine that hangs. Each command has its own limit on the
// machine, and a dead machine is noticed within seconds.
absl::Duration CommandTimeout(const Step& step) {
  switch (step.kind()) {
    case Step::KIND_FETCH_IMAGE:
    case Step::KIND_FETCH_FILES:
    case Step::KIND_START:
    case Step::KIND_CHECK:
      return absl::Hours(2);
    case Step::KIND_RUN_JOB:
      if (!step.has_duration()) return absl::Hours(7 * 24);
      [[fallthrough]];
    default:
      return FromProto(step.duration()) + absl::Minutes(3);
  }
}

void FillCommand(const Step& step, v1::MachineCommand& command) {
  const std::string& replica = step.replica().name();
  command.set_generation(step.replica().life());
  command.set_no_wait(step.no_wait());
  command.set_patient(step.replica().patient());
  if (step.has_duration()) *command.mutable_duration() = step.duration();
  switch (step.kind()) {
    case Step::KIND_FETCH_IMAGE:
      command.mutable_fetch_image()->set_image(step.image());
      return command.mutable_fetch_image()->set_pull_policy(step.pull_policy());
    case Step::KIND_FETCH_FILES:
      return command.mutable_fetch_files()->CopyFrom(step.files());
    case Step::KIND_START:
      return command.set_start(replica);
    case Step::KIND_MONITOR:
      return command.set_monitor(replica);
    case Step::KIND_CHECK:
      return command.set_check(replica);
    case Step::KIND_RUN_JOB:
      return command.set_run_job(replica);
    case Step::KIND_UNROUTE:
      return command.mutable_confirm_routes()->add_drain(replica);
    case Step::KIND_STOP:
      return command.set_stop(replica);
    case Step::KIND_REMOVE:
      return command.set_remove(replica);
    default:
      return command.mutable_confirm_routes()->add_routed(replica);
  }
}

bool ChangesRoutes(const Step& step) {
  return step.kind() == Step::KIND_ROUTE || step.kind() == Step::KIND_UNROUTE;
}

}  // namespace

Leader::Leader(const store::ClusterView& view, const v1::RolloutRecord& record,
               const store::Codec& codec, store::Transaction::Guard lock)
    : codec_(codec),
      lock_(std::move(lock)),
      journal_(ReadJournal(view, record)),
      writer_(journal_, codec),
      journal_version_(view.journal_versions.ModRevision(record.project())),
      written_record_(journal_.record.SerializeAsString()),
      lock_unproven_(view.ModRevision(lock_.key) != lock_.revision ||
                     journal_version_ <= lock_.revision ||
                     journal_version_ < view.rollouts.ModRevision(journal_.Id())) {
  fence_.set_epoch(view.settings.Get("").epoch().counter());
  fence_.set_lock_revision(lock_.revision);
  if (!needs_stage()) BeginStage();
}

void Leader::BeginStage() {
  const v1::RolloutRecord& record = journal_.record;
  Verdict decided = Verdict::kNone;
  if (!record.undo() && record.has_cause()) {
    decided =
        record.cause().result() == v1::Outcome::RESULT_PAUSED ? Verdict::kPause : Verdict::kUndo;
  }
  rollout_.emplace(journal_.LatestStage(), journal_.progress, decided,
                   /*unattended=*/record.has_relocation());
  interrupted_ = false;
  events_ = {Rollout::Tick{}};
  std::set<uint32_t> awaited;
  for (size_t index = record.first_step(); index < journal_.steps.size(); ++index) {
    const Step& step = journal_.steps[index];
    for (const uint32_t earlier : step.after()) {
      if (journal_.steps[earlier].replica().service() != step.replica().service()) {
        awaited.insert(earlier);
      } else if (step.kind() == Step::KIND_UNROUTE) {
        routings_before_unroute_.insert(earlier);
      }
    }
    if (step.kind() != Step::KIND_START && step.kind() != Step::KIND_RUN_JOB) continue;
    for (const uint32_t earlier : step.after()) {
      if (journal_.steps[earlier].machine_id() == step.machine_id())
        stops_before_start_.insert(earlier);
    }
  }
  for (const uint32_t index : awaited) routings_before_unroute_.erase(index);
}

absl::StatusOr<std::vector<store::Transaction>> Leader::Advance(const std::vector<Reply>& replies,
                                                                const store::ClusterView& view,
                                                                absl::Time now) {
  UC_CHECK(rollout_.has_value());
  if (const std::optional<std::string> cause = InterruptCause(view, now)) {
    events_.insert(events_.begin(), Rollout::Interrupt{*cause});
    interrupted_ = true;
  }
  for (const Reply& reply : replies) {
    if (absl::IsAborted(reply.result.status())) return reply.result.status();
    HandleReply(reply, view, now);
  }
  events_.emplace_back(Rollout::Tick{});

  // Any prefix of the commands is a journal that another leader can go on from.
  std::vector<store::Transaction> writes;
  const auto flush = [&] {
    lock_unproven_ = false;
    Complete(writes.emplace_back(writer_.Take(view)), view);
  };
  for (; !events_.empty(); events_.pop_front()) {
    for (const Rollout::Command& command : rollout_->Handle(events_.front(), now)) {
      if (const auto* run = std::get_if<Rollout::RunStep>(&command)) {
        const Step::Kind kind = journal_.steps[run->step].kind();
        // These steps are nothing but their write, which can take the steps after them along.
        if (kind == Step::KIND_COMMIT || kind == Step::KIND_SETTLE) {
          events_.emplace_back(Rollout::StepEnded{.step = run->step});
        } else {
          due_steps_.insert(run->step);
        }
        continue;
      }
      if (const auto* entry = std::get_if<Rollout::RecordProgress>(&command)) {
        // Only a progress record starts a new transaction, so a failure stays together with the
        // decision that follows it.
        if (writer_.full()) flush();
        due_steps_.erase(entry->progress.step());
      }
      writer_.Record(command, *rollout_, view, now);
    }
  }
  // The leader writes once before it sends any command, even if it has nothing to record: the guard
  // on that write proves that it holds the lock.
  if (lock_unproven_ || writer_.due() <= now) flush();
  return writes;
}

std::optional<std::string> Leader::InterruptCause(const store::ClusterView& view,
                                                  absl::Time now) const {
  const v1::RolloutRecord& record = journal_.record;
  if (interrupted_) return std::nullopt;
  if (view.cancels.Get(record.project()).revision() == record.revision())
    return "the rollout was cancelled";
  if (!record.has_deadline() || now < FromProto(record.deadline())) return std::nullopt;
  return absl::StrCat("the rollout did not finish in ",
                      absl::FormatDuration(FromProto(record.timeout())));
}

std::vector<store::Transaction> Leader::PlanStage(const store::ClusterView& view,
                                                  const ClusterSnapshot& snapshot, absl::Time now) {
  const std::vector<Step> steps =
      PlanStageSteps(view, Observe(view, snapshot, journal_.record.project()), now);
  std::vector<store::Transaction> writes = AppendStage(journal_, view, codec_, steps);
  for (store::Transaction& transaction : writes)
    transaction.puts.push_back(BumpJournalVersion(codec_, journal_.record.project()));
  // Like the first stage, this stage may claim what another project's rollout is claiming just now.
  // The admission key lets only one of them through.
  writes.push_back({.guards = {{store::keys::kAdmission, store::Transaction::Guard::kChangedAt,
                                view.admission.ModRevision("")}},
                    .puts = {codec_.Put(store::keys::kAdmission, v1::LeaseHolder())}});
  Complete(writes.back(), view);
  lock_unproven_ = false;
  BeginStage();
  return writes;
}

std::vector<v1::Step> Leader::PlanStageSteps(const store::ClusterView& view,
                                             const plan::ClusterState& observed, absl::Time now) {
  v1::RolloutRecord& record = journal_.record;
  const plan::RolloutContext context = ContextOf(journal_, view);
  const bool too_many_losses = record.losses() >= kMaxLostMachines;
  if (!record.undo()) {
    interrupted_ = false;
    std::optional<std::string> cause = InterruptCause(view, now);
    if (!cause && too_many_losses) cause = "machines keep being lost";
    if (!cause && record.has_relocation()) cause = "a machine was lost";
    if (!cause) {
      absl::StatusOr<std::vector<Step>> steps = plan::PlanResumption(context, observed);
      if (steps.ok()) return *std::move(steps);
      cause = plan::WithoutAdvice(steps.status());
    }
    record.set_undo(true);
    record.mutable_cause()->set_failure(*cause);
    record.clear_losses();
  } else if (too_many_losses) {
    record.mutable_cause()->set_standing("\nMachines keep being lost.");
    return {};
  }
  plan::UndoPlan undo = plan::PlanUndo(context, observed);
  record.mutable_held()->Assign(undo.held.begin(), undo.held.end());
  record.mutable_cause()->clear_standing();
  for (const auto& [service, obstacle] : undo.blocked_reasons) {
    absl::StrAppend(record.mutable_cause()->mutable_standing(), "\n", service,
                    " is not undone: ", obstacle, ".");
  }
  return std::move(undo.steps);
}

void Leader::AddGuards(store::Transaction& transaction) const {
  transaction.guards.push_back(lock_);
  transaction.guards.push_back(JournalVersionGuard(journal_.record.project(), journal_version_));
}

std::vector<Leader::Call> Leader::TakeCalls(const store::ClusterView& view) {
  std::vector<Call> calls;
  for (const std::vector<uint32_t>& steps : TakeDueSteps()) {
    const Step& step = journal_.steps[steps.front()];
    v1::MachineCommand command;
    command.set_project(journal_.record.project());
    *command.mutable_fence() = fence_;
    command.set_store_revision(journal_version_);
    for (const uint32_t index : steps) FillCommand(journal_.steps[index], command);
    command.set_report_start(rollout_ && rollout_->IsStartAwaited(steps.front()));
    if (ChangesRoutes(step)) command.set_no_wait(routings_before_unroute_.contains(steps.front()));
    if (step.kind() == Step::KIND_UNROUTE && step.has_duration()) {
      *command.mutable_duration() = ToProto(NextDrainWait(steps.front()));
    }

    const uint64_t id = last_call_ + 1;
    CallGroup call_group = {.steps = steps, .routing = IsBriefRouteChange(steps.front())};
    for (const std::string& machine_id : MachinesFor(steps, view)) {
      calls.push_back({++last_call_, machine_id, command, CommandTimeout(step)});
      calls_[last_call_] = id;
      call_group.awaited[last_call_] = machine_id;
      routing_calls_ += call_group.routing ? 1 : 0;
    }
    if (call_group.awaited.empty()) {
      FinishCallGroup(std::move(call_group));
    } else {
      call_groups_[id] = std::move(call_group);
    }
  }
  return calls;
}

// A change of routes goes only to live machines, because a machine that gets its lease later has
// caught up with the store by then. The same holds for a machine that later joins the audience.
std::vector<std::string> Leader::MachinesFor(const std::vector<uint32_t>& steps,
                                             const store::ClusterView& view) const {
  if (const Step& step = journal_.steps[steps.front()]; !ChangesRoutes(step)) {
    if (step.machine_id().empty() || step.machine_absent()) return {};
    return {step.machine_id()};
  }
  std::set<std::string> services;
  store::Topics topics;
  for (const uint32_t index : steps) {
    const v1::Replica& replica = journal_.steps[index].replica();
    store::AddTopicsOfReplica(replica, topics);
    if (services.insert(replica.service()).second)
      topics.merge(store::TopicsOfService(view, replica.project(), replica.service()));
  }
  std::vector<std::string> machines;
  for (const std::string& id : store::AudienceOf(view, topics)) {
    if (view.IsLive(id)) machines.push_back(id);
  }
  return machines;
}

uint32_t Leader::LeadingStepOf(uint32_t step) const {
  if (journal_.steps[step].kind() != Step::KIND_ROUTE || !rollout_) return step;
  const std::optional<uint32_t> unroute = rollout_->SwitchOf(step);
  return unroute && due_steps_.contains(*unroute) && !retry_singly_.contains(*unroute) ? *unroute
                                                                                       : step;
}

bool Leader::IsBriefRouteChange(uint32_t step) const {
  const Step::Kind kind = journal_.steps[step].kind();
  return kind == Step::KIND_ROUTE ||
         (kind == Step::KIND_UNROUTE && NextDrainWait(step) <= Rollout::kRequestTime);
}

absl::Duration Leader::NextDrainWait(uint32_t step) const {
  if (const auto left = rollout_ ? rollout_->RecheckTime(step) : std::nullopt) return *left;
  const absl::Duration period = FromProto(journal_.steps[step].duration());
  return Rollout::AwaitsStreams(journal_.progress.at(step))
             ? period - Rollout::kRequestTime
             : std::min(period, Rollout::kRequestTime);
}

// Takes the steps that can be sent now, in groups that share their calls.
std::vector<std::vector<uint32_t>> Leader::TakeDueSteps() {
  std::vector<std::vector<uint32_t>> groups;
  std::map<std::tuple<Step::Kind, bool, std::string, absl::Duration>, size_t> shared;
  std::erase_if(due_steps_, [&](uint32_t index) {
    const uint32_t leading = retry_singly_.contains(index) ? index : LeadingStepOf(index);
    if (IsBriefRouteChange(leading) && routing_calls_ >= kMaxRoutingCalls) return false;
    const Step& step = journal_.steps[leading];
    size_t group = groups.size();
    if (retry_singly_.erase(index) == 0 && ChangesRoutes(step)) {
      // One service's slow request must not hold up another service.
      const std::tuple key(step.kind(), routings_before_unroute_.contains(leading),
                           step.kind() == Step::KIND_ROUTE ? "" : step.replica().service(),
                           NextDrainWait(leading));
      group = shared.try_emplace(key, group).first->second;
    }
    std::vector<uint32_t>& steps = group == groups.size() ? groups.emplace_back() : groups[group];
    steps.push_back(index);
    // The first step of a group says what kind of call it is.
    if (index == leading && journal_.steps[steps.front()].kind() != step.kind())
      std::swap(steps.front(), steps.back());
    return true;
  });
  return groups;
}

absl::Time Leader::NextTick() const {
  if (!events_.empty() || needs_stage() || !rollout_) return absl::InfinitePast();
  const v1::RolloutRecord& record = journal_.record;
  const bool timed = record.has_deadline() && !interrupted_;
  return std::min({rollout_->NextTick(), writer_.due(),
                   timed ? FromProto(record.deadline()) : absl::InfiniteFuture()});
}

void Leader::HandleReply(const Reply& reply, const store::ClusterView& view, absl::Time now) {
  const auto call = calls_.extract(reply.call);
  if (call.empty()) return;
  CallGroup& call_group = call_groups_.at(call.mapped());
  const uint32_t index = call_group.steps.front();
  const Step& step = journal_.steps[index];
  routing_calls_ -= call_group.routing ? 1 : 0;
  const std::string machine_id = std::move(call_group.awaited.extract(reply.call).mapped());
  Rollout::StepEnded& ended = call_group.ended;
  if (reply.result.ok()) {
    // The step may have been dropped, or its machine removed, while the reply was on its way.
    if (journal_.progress.at(index).state() == v1::StepProgress::STATE_RUNNING &&
        view.machines.rows.contains(machine_id)) {
      if (reply.result->has_status()) {
        writer_.RecordStatus(step.replica(), &reply.result->status(), view, now);
      } else if (step.kind() == Step::KIND_REMOVE && !step.no_wait()) {
        writer_.RecordStatus(step.replica(), nullptr, view, now);
      }
    }
    if (!reply.result->detail().empty()) ended.detail = reply.result->detail();
    if (!reply.result->failure().empty())
      ended.status = absl::UnknownError(reply.result->failure());
    ended.output = reply.result->output();
    ended.unknown = reply.result->unknown();
    ended.still_open = ended.still_open || reply.result->still_open();
    ended.unprobed = reply.result->unprobed();
    if (reply.result->has_pending()) ended.pending = reply.result->pending();
    if (!reply.result->failure().empty())
      ended.advice = ended.pending ? ended.pending->advice() : reply.result->detail();
  } else {
    // The code Unknown is reserved for a replica's own failure.
    absl::Status status = reply.result.status();
    if (absl::IsUnknown(status)) status = absl::InternalError(status.message());
    const bool live = view.IsLive(machine_id);
    if (ChangesRoutes(step)) {
      if (live) ended.status = Annotate(status, view.MachineName(machine_id));
    } else if (step.kind() == Step::KIND_STOP && !live && !stops_before_start_.contains(index) &&
               !step.must_confirm()) {
      ended.detail = absl::StrCat("stops when ", step.machine(), " returns");
    } else {
      ended.status = status;
      ended.machine_lost = !live;
    }
  }
  if (call_group.awaited.empty())
    FinishCallGroup(std::move(call_groups_.extract(call.mapped()).mapped()));
}

void Leader::FinishCallGroup(CallGroup call_group) {
  const bool ambiguous = call_group.steps.size() > 1 && !call_group.ended.status.ok();
  for (const uint32_t index : call_group.steps) {
    if (ambiguous && journal_.progress.at(index).state() == v1::StepProgress::STATE_RUNNING) {
      due_steps_.insert(index);
      retry_singly_.insert(index);
    } else {
      Rollout::StepEnded ended = call_group.ended;
      ended.step = index;
      // What a switch says of open requests is about its unrouting.
      if (journal_.steps[index].kind() != journal_.steps[call_group.steps.front()].kind()) {
        ended.still_open = false;
        ended.detail.clear();
      }
      events_.emplace_back(std::move(ended));
    }
  }
}

void Leader::Complete(store::Transaction& transaction, const store::ClusterView& view) {
  transaction.puts.push_back(BumpJournalVersion(codec_, journal_.record.project()));
  if (std::string record = journal_.record.SerializeAsString(); record != written_record_) {
    written_record_ = std::move(record);
    transaction.puts.push_back(codec_.Put(store::keys::kRollouts + journal_.Id(), journal_.record));
  }
  store::AnnounceOnTopics(view, codec_, transaction);
}

}  // namespace uc::rollout
