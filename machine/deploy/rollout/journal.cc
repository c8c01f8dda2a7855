#include "machine/deploy/rollout/journal.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/cluster/store/spec_files.h"
#include "machine/deploy/admission/ownership.h"
#include "machine/deploy/admission/service_addresses.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/revisions/amendments.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "machine/deploy/revisions/revision_notices.h"
#include "machine/deploy/rollout/outcome.h"
#include "proto/convert.h"

namespace uc::rollout {
namespace {

constexpr int kRolloutsKept = 10;
constexpr size_t kStepBatchBytes = 256 << 10;

using Progress = v1::StepProgress;
using Replica = v1::Replica;
using Step = v1::Step;
using Verdict = Rollout::Verdict;

bool IsChanged(const v1::ServiceChange& service) {
  return service.action() != v1::ServiceChange::ACTION_UNCHANGED;
}

store::Key<v1::StepBatch> StepKey(const std::string& rollout_id, uint32_t step) {
  return store::keys::kSteps + absl::StrCat(rollout_id, "/", store::keys::Number(step));
}

template <typename Steps>
std::vector<store::Transaction::Put> PutSteps(const store::Codec& codec,
                                              const std::string& rollout_id, uint32_t index,
                                              const Steps& steps) {
  std::vector<store::Transaction::Put> puts;
  for (auto next = steps.begin(); next != steps.end();) {
    v1::StepBatch batch;
    for (size_t bytes = 0; next != steps.end() && bytes < kStepBatchBytes; ++next) {
      bytes += (*batch.add_steps() = *next).ByteSizeLong();
    }
    puts.push_back(codec.Put(StepKey(rollout_id, index), batch));
    index += batch.steps_size();
  }
  return puts;
}

// Returns the phase that a replica enters when its step reaches `state`. Unspecified means no
// change.
Replica::Phase PhaseAfter(const Step& step, Progress::State state) {
  if (step.kind() == Step::KIND_START && state == Progress::STATE_FAILED) {
    // A replica that keeps trying is routed anyway, so that it serves as soon as it is ready.
    return step.replica().keep_trying() ? Replica::PHASE_ROUTED : Replica::PHASE_RETIRED;
  }
  if (step.kind() == Step::KIND_RUN_JOB && state == Progress::STATE_DONE)
    return Replica::PHASE_RETIRED;
  if (state != Progress::STATE_RUNNING) return Replica::PHASE_UNSPECIFIED;
  switch (step.kind()) {
    case Step::KIND_START:
    case Step::KIND_RUN_JOB:
      return Replica::PHASE_STARTING;
    case Step::KIND_ROUTE:
      return Replica::PHASE_ROUTED;
    case Step::KIND_UNROUTE:
      return Replica::PHASE_DRAINING;
    case Step::KIND_STOP:
      return Replica::PHASE_RETIRED;
    case Step::KIND_REMOVE:
      return step.no_wait() ? Replica::PHASE_LEAVING : Replica::PHASE_UNSPECIFIED;
    default:
      return Replica::PHASE_UNSPECIFIED;
  }
}

// A visitor that applies one of Rollout's commands to a journal, and collects the matching writes
// to the store.
class CommandRecorder {
 public:
  CommandRecorder(Journal& journal, const store::ClusterView& view, const store::Codec& codec,
                  absl::Time now)
      : journal_(journal), record_(journal.record), view_(view), codec_(codec), now_(now) {}

  void operator()(const Rollout::RunStep& /*run*/) {}

  void operator()(const Rollout::RecordProgress& entry) {
    const Progress& progress = journal_.progress[entry.progress.step()] = entry.progress;
    const Step& step = journal_.steps.at(progress.step());
    Put(store::keys::kProgress +
            absl::StrCat(journal_.Id(), "/", store::keys::Number(progress.step())),
        progress);
    if (const Replica::Phase phase = PhaseAfter(step, progress.state());
        phase != Replica::PHASE_UNSPECIFIED) {
      Replica replica = step.replica();
      replica.set_phase(phase);
      Put(store::keys::kReplicas + replica.name(), replica);
    }
    if (progress.state() == Progress::STATE_RUNNING) OnStepBegun(step);
    if (progress.state() == Progress::STATE_DONE && step.kind() == Step::KIND_RUN_JOB)
      plan::RecordJobDone(step.replica(), *record_.mutable_jobs_done());
    // The container of a job that was cut off is kept too, for its output.
    if (progress.state() == Progress::STATE_DROPPED && step.kind() == Step::KIND_RUN_JOB)
      record_.set_failed_replica(step.replica().name());
  }

  void operator()(const Rollout::RecordDecision& decision) {
    v1::Outcome& cause = *record_.mutable_cause();
    cause.Clear();
    cause.set_result(decision.verdict == Verdict::kUndo ? v1::Outcome::RESULT_ROLLED_BACK
                                                        : v1::Outcome::RESULT_PAUSED);
    cause.set_failure(decision.cause);
    if (!decision.failed) return;
    const Step& step = journal_.steps.at(decision.failed->step());
    cause.set_failure(DescribeFailure(step, *decision.failed));
    if (!decision.advice.empty()) absl::StrAppend(cause.mutable_failure(), "\n", decision.advice);
    cause.set_output(decision.failed->output());
    if (step.kind() == Step::KIND_RUN_JOB) cause.set_next(AdviseOnJob(record_, decision.unknown));
    record_.set_failed_replica(step.replica().name());
  }

  void operator()(const Rollout::EndStage& end) {
    if (end.verdict == Verdict::kUndo && FailedWhileFetching()) {
      *record_.mutable_outcome() = AbandonedOutcome(journal_);
    } else if (end.verdict == Verdict::kUndo || end.verdict == Verdict::kReplan) {
      record_.set_undo(record_.undo() || end.verdict == Verdict::kUndo);
      record_.set_needs_stage(true);
      record_.set_losses(end.verdict == Verdict::kReplan ? record_.losses() + 1 : 0);
      return;
    } else if (!record_.has_outcome()) {
      *record_.mutable_outcome() = PausedOutcome(journal_, view_);
    }
    record_.set_finished(true);
    *record_.mutable_ended_at() = ToProto(now_);
    std::ranges::move(admission::ReleaseAddresses(view_, record_),
                      std::back_inserter(writes_.deletes));
  }

  store::Transaction Finish() && { return std::move(writes_); }

 private:
  // Writes what takes effect when the step begins: a removal, the commit, the end of an undo, and
  // the locations of the step's volumes.
  void OnStepBegun(const Step& step) {
    if (step.kind() == Step::KIND_REMOVE && !step.no_wait()) {
      writes_.deletes.push_back({store::keys::kReplicas + step.replica().name()});
    } else if (step.kind() == Step::KIND_COMMIT) {
      record_.mutable_outcome()->set_result(v1::Outcome::RESULT_COMMITTED);
      record_.mutable_outcome()->set_revision(record_.revision());
      Put(store::keys::kProjects + record_.project(), record_.target());
      DropPagesOfRemovedServices();
    } else if (step.kind() == Step::KIND_SETTLE) {
      *record_.mutable_outcome() = RolledBackOutcome(journal_, view_);
    }
    for (const std::string& volume : step.volumes()) {
      v1::VolumeLocation location =
          view_.volume_locations.Get(store::keys::VolumeLocationId(volume, step.machine_id()));
      // The project that used a volume first stays its owner.
      if (!location.project().empty()) continue;
      location.set_volume(volume);
      location.set_machine_id(step.machine_id());
      location.set_machine(step.machine());
      location.set_project(record_.project());
      location.set_service(step.replica().service());
      Put(store::keys::kVolumeLocations + store::keys::VolumeLocationId(volume, step.machine_id()),
          location);
    }
  }

  // A later service of the same name must not begin under maintenance.
  void DropPagesOfRemovedServices() {
    const std::string prefix = record_.project() + "/";
    for (const auto& [id, row] : view_.maintenance_pages.Under(prefix)) {
      if (!record_.target().services().contains(id.substr(prefix.size())))
        writes_.deletes.push_back({store::keys::kMaintenancePages + id});
    }
  }

  // Returns whether a fetch has failed, and no step of another kind has begun.
  bool FailedWhileFetching() const {
    bool failed = false;
    for (const auto& [index, progress] : journal_.progress) {
      const Step::Kind kind = journal_.steps.at(index).kind();
      if (kind != Step::KIND_FETCH_IMAGE && kind != Step::KIND_FETCH_FILES) return false;
      failed = failed || progress.state() == Progress::STATE_FAILED;
    }
    return failed;
  }

  template <typename Message>
  void Put(const store::KeyFor<Message>& key, const Message& message) {
    writes_.puts.push_back(codec_.Put(key, message));
  }

  Journal& journal_;
  v1::RolloutRecord& record_;
  const store::ClusterView& view_;
  const store::Codec& codec_;
  const absl::Time now_;
  store::Transaction writes_;
};

}  // namespace

v1::Leg Journal::LatestStage() const {
  v1::Leg stage;
  stage.set_first_step(record.first_step());
  for (size_t index = record.first_step(); index < steps.size(); ++index)
    *stage.add_steps() = steps[index];
  stage.set_undo(std::ranges::none_of(
      stage.steps(), [](const Step& step) { return step.kind() == Step::KIND_COMMIT; }));
  // The lines after the first are advice, which the outcome gives.
  const std::string& failure = record.cause().failure();
  if (stage.undo()) stage.set_cause(failure.substr(0, failure.find('\n')));
  return stage;
}

Journal ReadJournal(const store::ClusterView& view, const v1::RolloutRecord& record) {
  Journal journal = {.record = record};
  for (const auto& [id, row] : view.steps.Under(journal.Id() + "/")) {
    // Any further steps belong to a stage whose leader died before it updated the record.
    if (journal.steps.size() == record.end_step()) break;
    journal.steps.insert(journal.steps.end(), row.value.steps().begin(), row.value.steps().end());
  }
  // A batch of steps has been lost to damage, and the rest would be misnumbered.
  if (journal.steps.size() < record.end_step()) return {.record = record};
  for (const auto& [id, row] : view.progress.Under(journal.Id() + "/")) {
    journal.progress[row.value.step()] = row.value;
  }
  return journal;
}

plan::RolloutContext ContextOf(const Journal& journal, const store::ClusterView& view) {
  const v1::RolloutRecord& record = journal.record;
  plan::RolloutContext context = {.project = record.project(),
                                  .revision = record.revision(),
                                  .first_step = record.end_step(),
                                  .skip_health = record.skip_health(),
                                  .failed_replica = record.failed_replica(),
                                  .released = {record.released().begin(), record.released().end()}};
  for (const std::string& service : record.services()) {
    const uint64_t revision =
        record.has_relocation() ? record.target().services().at(service) : record.revision();
    context.specs[service] =
        view.specs.Find(store::keys::SpecId(record.project(), revision, service));
  }
  if (record.has_relocation()) {
    context.relocation = record.relocation().purpose();
    // A relocation does not keep its failed container, which would pass for a committed replica
    // afterwards. The outcome has the container's output.
    context.failed_replica.clear();
    for (const Step& step : journal.steps) {
      if (step.kind() == Step::KIND_COMMIT) break;
      if (step.kind() == Step::KIND_START) context.created_replicas.insert(step.replica().name());
    }
  }
  for (const Step& step : journal.steps) {
    if (step.kind() == Step::KIND_RUN_JOB) context.pending_jobs.insert(plan::JobId(step.replica()));
    if (step.kind() == Step::KIND_STOP) context.outgoing.insert(step.replica().name());
  }
  context.jobs_done.insert(record.jobs_done().begin(), record.jobs_done().end());
  for (const std::string& job : context.jobs_done) context.pending_jobs.erase(job);
  return context;
}

v1::RolloutRecord MakeRecord(const store::ClusterView& view, const v1::Deployment& deployment,
                             const v1::Plan& plan, const std::string& idempotency_key,
                             absl::Time now) {
  v1::RolloutRecord record;
  record.set_project(plan.project());
  record.set_revision(plan.revision());
  record.set_idempotency_key(idempotency_key);
  *record.mutable_started_at() = ToProto(now);
  record.set_end_step(plan.steps_size());
  record.set_skip_health(deployment.skip_health());
  *record.mutable_author() = deployment.author();
  record.set_reverts_to(plan.reverts_to());
  if (deployment.has_timeout()) {
    *record.mutable_timeout() = deployment.timeout();
    *record.mutable_deadline() = ToProto(now + FromProto(deployment.timeout()));
  }
  v1::ProjectRecord& target = *record.mutable_target() = view.projects.Get(plan.project());
  if (deployment.has_relocation()) {
    *record.mutable_relocation() = deployment.relocation();
    for (const v1::ServiceChange& service : plan.services()) record.add_services(service.service());
    return record;
  }
  target.set_revision(plan.revision());
  if (!deployment.origin().empty()) target.set_origin(deployment.origin());
  admission::RememberCheckout(deployment, target);
  revisions::RememberWarnings(deployment, target);
  revisions::MarkAmended(deployment, plan, target);
  for (const v1::ServiceChange& service : plan.services()) {
    if (!IsChanged(service)) continue;
    record.add_services(service.service());
    if (service.action() == v1::ServiceChange::ACTION_REMOVE) {
      target.mutable_services()->erase(service.service());
    } else {
      (*target.mutable_services())[service.service()] = plan.revision();
    }
  }
  return record;
}

std::vector<store::Transaction> PrepareAdmission(const store::ClusterView& view,
                                                 const store::Codec& codec,
                                                 const v1::Deployment& deployment,
                                                 const v1::Plan& plan) {
  const std::string id = store::keys::RevisionId(plan.project(), plan.revision());
  store::Transaction writes = {
      .guards = {{store::keys::kRollouts + id, store::Transaction::Guard::kCreatedAt, 0}},
      .puts = PutSteps(codec, id, 0, plan.steps())};
  writes.puts.insert(writes.puts.begin(), BumpJournalVersion(codec, plan.project()));
  std::set<std::string> changed;
  for (const v1::ServiceChange& service : plan.services()) {
    if (IsChanged(service) && !deployment.has_relocation()) changed.insert(service.service());
  }
  std::map<std::string, std::string> files;
  std::vector<store::Transaction::Put> specs;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    if (!changed.contains(spec.name())) continue;
    v1::ServiceSpec stored = spec;
    store::ExtractLargeFiles(codec, plan.project(), stored, files);
    specs.push_back(codec.Put(
        store::keys::kSpecs + store::keys::SpecId(plan.project(), plan.revision(), spec.name()),
        stored));
  }
  std::set<std::string> file_ids;
  // A mirror must have a file before it meets a spec that refers to it.
  for (auto& [file_id, content] : files) {
    file_ids.insert(file_id);
    if (view.files.rows.contains(file_id)) continue;
    google::protobuf::BytesValue file;
    file.set_value(std::move(content));
    writes.puts.push_back(codec.Put(store::keys::kFiles + file_id, file));
  }
  std::ranges::move(specs, std::back_inserter(writes.puts));

  store::Transaction pruning = PruneHistory(view, plan.project(), std::move(file_ids));
  for (const std::string& table :
       std::vector<std::string>{store::keys::kSteps, store::keys::kProgress})
    pruning.deletes.push_back({.key = absl::StrCat(table, plan.project(), "/"), .prefix = true});
  pruning.deletes.push_back({store::keys::kCancels + plan.project()});
  std::vector<store::Transaction> transactions = {std::move(pruning)};
  transactions.push_back(std::move(writes));
  return transactions;
}

// The latest rollouts, the latest revisions and unsettled rollouts stay. So do the specs that a
// kept revision, an unsettled rollout or a replica uses, and the files of those specs.
store::Transaction PruneHistory(const store::ClusterView& view, const std::string& project,
                                std::set<std::string> files) {
  store::Transaction writes = {
      .guards = {JournalVersionGuard(project, view.journal_versions.ModRevision(project))}};
  std::set<std::string> used;
  const auto use = [&](const v1::ProjectRecord& record) {
    for (const auto& [service, revision] : record.services()) {
      used.insert(store::keys::SpecId(project, revision, service));
    }
  };
  use(view.projects.Get(project));
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    used.insert(store::keys::SpecId(project, row.value.revision(), row.value.service()));
    used.insert(store::keys::SpecId(project, row.value.snippet_revision(), row.value.service()));
  }
  const auto rollouts = view.rollouts.Under(project + "/");
  const std::set<const v1::RolloutRecord*> unsettled = revisions::UnsettledRollouts(view, project);
  int seen = 0;
  uint32_t revisions = 0;
  for (auto row = rollouts.end(); row != rollouts.begin();) {
    const auto& [id, rollout] = *--row;
    const bool recent = ++seen <= kRolloutsKept;
    const bool revision =
        revisions::IsRevision(rollout.value) && ++revisions <= revisions::RevisionsToKeep(view);
    if (revision || unsettled.contains(&rollout.value)) {
      use(rollout.value.target());
    } else if (!recent) {
      writes.deletes.push_back({store::keys::kRollouts + id});
    }
  }
  used.merge(store::SpecsOfShippedFiles(view, project, used));
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    if (!used.contains(id)) {
      writes.deletes.push_back({store::keys::kSpecs + id});
    } else if (const auto own = view.files_of_specs.find(id); own != view.files_of_specs.end()) {
      files.insert(own->second.begin(), own->second.end());
    }
  }
  for (const auto& [id, row] : view.files.Under(project + "/")) {
    if (!files.contains(id)) writes.deletes.push_back({store::keys::kFiles + id});
  }
  return writes;
}

store::Transaction::Put BumpJournalVersion(const store::Codec& codec, const std::string& project) {
  return codec.Put(store::keys::kJournalVersions + project, v1::LeaseHolder());
}

store::Transaction::Guard JournalVersionGuard(const std::string& project, int64_t revision) {
  return {store::keys::kJournalVersions + project, store::Transaction::Guard::kChangedAt, revision};
}

std::vector<store::Transaction> AppendStage(Journal& journal, const store::ClusterView& view,
                                            const store::Codec& codec,
                                            const std::vector<v1::Step>& steps) {
  const uint32_t first = journal.record.end_step();
  std::vector<store::Transaction> writes;
  for (const auto& [id, row] : view.steps.Under(journal.Id() + "/")) {
    if (store::keys::kSteps + id >= StepKey(journal.Id(), first))
      writes.push_back({.deletes = {{store::keys::kSteps + id}}});
  }
  for (store::Transaction::Put& put : PutSteps(codec, journal.Id(), first, steps))
    writes.push_back({.puts = {std::move(put)}});
  journal.steps.insert(journal.steps.end(), steps.begin(), steps.end());
  journal.record.set_first_step(first);
  journal.record.set_end_step(journal.steps.size());
  journal.record.set_needs_stage(false);
  return writes;
}

store::Transaction RecordCommand(Journal& journal, const store::ClusterView& view,
                                 const store::Codec& codec, const Rollout::Command& command,
                                 absl::Time now) {
  CommandRecorder recorder(journal, view, codec, now);
  std::visit(recorder, command);
  return std::move(recorder).Finish();
}

}  // namespace uc::rollout
