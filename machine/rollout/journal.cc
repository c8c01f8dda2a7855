#include "machine/rollout/journal.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc {
namespace {

constexpr int kRolloutsKept = 10;
constexpr size_t kStepBatchBytes = 256 << 10;

using Progress = v1::StepProgress;

bool Changes(const v1::ServiceChange& service) {
  return service.action() != v1::ServiceChange::ACTION_UNCHANGED;
}

// Keeps the last rollouts and the last committed ones, with the specs that they or a replica use.
// A pause that still stands is kept too.
void Prune(const ClusterView& view, const std::string& project, Transaction& writes) {
  std::set<std::string> used;
  const auto use = [&](const v1::ProjectRecord& record) {
    for (const auto& [service, revision] : record.services()) {
      used.insert(keys::SpecId(project, revision, service));
    }
  };
  use(view.projects.Get(project));
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    used.insert(keys::SpecId(project, row.value.revision(), row.value.service()));
  }
  const auto rollouts = view.rollouts.Under(project + "/");
  std::set<const v1::RolloutRecord*> standing;
  for (const auto& [service, rollout] : view.Unsettled(project)) standing.insert(rollout);
  int seen = 0;
  int committed = 0;
  for (auto row = rollouts.end(); row != rollouts.begin();) {
    const auto& [id, rollout] = *--row;
    const bool recent = ++seen <= kRolloutsKept;
    const bool revision = rollout.value.outcome().result() == v1::Outcome::RESULT_COMMITTED &&
                          ++committed <= kRolloutsKept;
    if (recent || revision || standing.contains(&rollout.value)) {
      use(rollout.value.target());
    } else {
      writes.deletes.push_back({keys::kRollouts + id});
    }
  }
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    if (!used.contains(id)) writes.deletes.push_back({keys::kSpecs + id});
  }
  for (const char* table : {keys::kSteps, keys::kProgress}) {
    writes.deletes.push_back({.key = absl::StrCat(table, project, "/"), .prefix = true});
  }
}

// The phase that a replica enters when `progress` is recorded for its step, if any.
v1::Replica::Phase PhaseAfter(v1::Step::Kind kind, Progress::State state) {
  if (state == Progress::STATE_FAILED && kind == v1::Step::KIND_START)
    return v1::Replica::PHASE_RETIRED;
  if (state != Progress::STATE_RUNNING) return v1::Replica::PHASE_UNSPECIFIED;
  switch (kind) {
    case v1::Step::KIND_START:
      return v1::Replica::PHASE_STARTING;
    case v1::Step::KIND_ROUTE:
      return v1::Replica::PHASE_ROUTED;
    case v1::Step::KIND_UNROUTE:
      return v1::Replica::PHASE_DRAINING;
    case v1::Step::KIND_STOP:
      return v1::Replica::PHASE_RETIRED;
    default:
      return v1::Replica::PHASE_UNSPECIFIED;
  }
}

std::string Subject(const v1::Step& step) {
  return absl::StrCat(step.replica().service(), "/", step.replica().slot(), " on ", step.machine());
}

std::string DescribeFailure(const v1::Step& step, const absl::Status& status) {
  // The replica's own failures are worded to follow its name.
  if (absl::IsUnknown(status) &&
      (step.kind() == v1::Step::KIND_START || step.kind() == v1::Step::KIND_MONITOR)) {
    return absl::StrCat(Subject(step), " ", status.message());
  }
  switch (step.kind()) {
    case v1::Step::KIND_FETCH_IMAGE:
      return absl::StrCat(step.machine(), " could not get ", step.image(), ": ", status.message());
    case v1::Step::KIND_START:
      return absl::StrCat(Subject(step), " could not be started: ", status.message());
    case v1::Step::KIND_MONITOR:
      return absl::StrCat(Subject(step), " could not be watched: ", status.message());
    case v1::Step::KIND_STOP:
      return absl::StrCat(Subject(step), " could not be stopped: ", status.message());
    default:
      return absl::StrCat("the routes to ", Subject(step),
                          " could not be changed: ", status.message());
  }
}

std::string DescribeStanding(const Journal& journal) {
  struct Counts {
    int routed = 0;
    int unrouted = 0;
  };
  std::map<std::string, Counts> services;
  // After a change of leader a step can be there twice: as it was found, and as it ended.
  std::set<uint32_t> counted;
  for (const Progress& progress : journal.progress) {
    if (!counted.insert(progress.step()).second) continue;
    const v1::Step& step = journal.steps.at(progress.step());
    if (step.kind() == v1::Step::KIND_ROUTE) ++services[step.replica().service()].routed;
    if (step.kind() == v1::Step::KIND_UNROUTE) ++services[step.replica().service()].unrouted;
  }
  std::string standing = absl::StrCat("Revision ", journal.record.revision(), " is not committed");
  if (services.empty()) return standing + ", and no replica that was serving has been touched.";
  standing += ".";
  for (const auto& [service, counts] : services) {
    absl::StrAppend(&standing, "\n  ", service, ": ", counts.routed, " routed to it, ",
                    counts.unrouted, " of the old taken out");
  }
  return standing;
}

std::string DescribeNext(const Journal& journal, const v1::Step& step) {
  return absl::StrCat("Mend the cause, or go back to the old settings, and run: uc deploy\n",
                      "Or remove the service: uc rm ", step.replica().service(), ".",
                      journal.record.project());
}

}  // namespace

Journal ReadJournal(const ClusterView& view, const v1::RolloutRecord& record) {
  Journal journal = {.record = record};
  for (const auto& [id, row] : view.steps.Under(journal.Id() + "/")) {
    journal.steps.insert(journal.steps.end(), row.value.steps().begin(), row.value.steps().end());
  }
  for (const auto& [id, row] : view.progress.Under(journal.Id() + "/")) {
    journal.progress.push_back(row.value);
  }
  return journal;
}

v1::RolloutRecord MakeRecord(const ClusterView& view, const v1::Plan& plan,
                             const std::string& idempotency_key, absl::Time now) {
  v1::RolloutRecord record;
  record.set_project(plan.project());
  record.set_revision(plan.revision());
  record.set_idempotency_key(idempotency_key);
  *record.mutable_started_at() = ToProto(now);
  v1::ProjectRecord& target = *record.mutable_target() = view.projects.Get(plan.project());
  target.set_revision(plan.revision());
  for (const v1::ServiceChange& service : plan.services()) {
    if (!Changes(service)) continue;
    record.add_services(service.service());
    if (service.action() == v1::ServiceChange::ACTION_REMOVE) {
      target.mutable_services()->erase(service.service());
    } else {
      (*target.mutable_services())[service.service()] = plan.revision();
    }
  }
  return record;
}

Transaction Stage(const ClusterView& view, const Codec& codec, const v1::Deployment& deployment,
                  const v1::Plan& plan) {
  Transaction writes;
  Prune(view, plan.project(), writes);
  std::set<std::string> changed;
  for (const v1::ServiceChange& service : plan.services()) {
    if (Changes(service)) changed.insert(service.service());
  }
  for (const v1::ServiceSpec& spec : deployment.services()) {
    if (!changed.contains(spec.name())) continue;
    writes.puts.push_back(
        codec.Put(keys::kSpecs + keys::SpecId(plan.project(), plan.revision(), spec.name()), spec));
  }
  const std::string prefix = keys::kSteps + keys::RevisionId(plan.project(), plan.revision()) + "/";
  for (int next = 0; next < plan.steps_size();) {
    const std::string key = prefix + keys::Number(next);
    v1::StepBatch batch;
    for (size_t bytes = 0; next < plan.steps_size() && bytes < kStepBatchBytes; ++next) {
      bytes += (*batch.add_steps() = plan.steps(next)).ByteSizeLong();
    }
    writes.puts.push_back(codec.Put(key, batch));
  }
  return writes;
}

Transaction RecordCommands(Journal& journal, const Codec& codec,
                           const std::vector<Rollout::Command>& commands) {
  // By key, as a transaction may write each only once.
  std::map<std::string, Transaction::Put> puts;
  const auto put = [&](const std::string& key, const auto& message) {
    puts[key] = codec.Put(key, message);
  };
  Transaction writes;
  v1::RolloutRecord& record = journal.record;
  for (const Rollout::Command& command : commands) {
    if (const auto* end = std::get_if<Rollout::End>(&command)) {
      if (end->failure) *record.mutable_outcome() = FailedOutcome(journal, *end->failure);
      record.set_finished(true);
      put(keys::kRollouts + journal.Id(), record);
    }
    const auto* noted = std::get_if<Rollout::Record>(&command);
    if (noted == nullptr) continue;
    const Progress& progress = noted->progress;
    const v1::Step& step = journal.steps.at(progress.step());
    put(absl::StrCat(keys::kProgress, journal.Id(), "/", keys::Number(progress.step())), progress);
    if (progress.state() != Progress::STATE_RUNNING) journal.progress.push_back(progress);

    v1::Replica replica = step.replica();
    replica.set_phase(PhaseAfter(step.kind(), progress.state()));
    if (replica.phase() != v1::Replica::PHASE_UNSPECIFIED)
      put(keys::kReplicas + replica.name(), replica);
    if (progress.state() != Progress::STATE_RUNNING) continue;
    if (step.kind() == v1::Step::KIND_REMOVE)
      writes.deletes.push_back({keys::kReplicas + replica.name()});
    if (step.kind() == v1::Step::KIND_COMMIT) {
      record.mutable_outcome()->set_result(v1::Outcome::RESULT_COMMITTED);
      record.mutable_outcome()->set_revision(record.revision());
      put(keys::kRollouts + journal.Id(), record);
      put(keys::kProjects + record.project(), record.target());
    }
  }
  for (auto& [key, value] : puts) writes.puts.push_back(std::move(value));
  return writes;
}

v1::Outcome FailedOutcome(const Journal& journal, const Rollout::StepEnded& failure) {
  const v1::Step& step = journal.steps.at(failure.step);
  v1::Outcome outcome;
  outcome.set_revision(journal.record.revision());
  outcome.set_failure(ValidUtf8(DescribeFailure(step, failure.status)));
  // Every other step waits for all the images.
  if (step.kind() == v1::Step::KIND_FETCH_IMAGE) {
    outcome.set_result(v1::Outcome::RESULT_ABANDONED);
    outcome.set_standing("Nothing has changed.");
    return outcome;
  }
  outcome.set_result(v1::Outcome::RESULT_PAUSED);
  outcome.set_output(failure.output);
  outcome.set_standing(DescribeStanding(journal));
  outcome.set_next(DescribeNext(journal, step));
  return outcome;
}

}  // namespace uc
