#include "machine/deploy/rollout/outcome.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/rollout/left_data.h"

namespace uc::rollout {
namespace {

using Progress = v1::StepProgress;
using Step = v1::Step;

// Returns "a, b and c". `all` must not be empty.
template <typename Names>
std::string JoinWithAnd(const Names& all) {
  std::vector<std::string> names(all.begin(), all.end());
  const std::string last = names.back();
  names.pop_back();
  return names.empty() ? last : absl::StrCat(absl::StrJoin(names, ", "), " and ", last);
}

v1::Outcome FromCause(const Journal& journal, v1::Outcome::Result result) {
  v1::Outcome outcome;
  outcome.set_result(result);
  outcome.set_revision(journal.record.revision());
  outcome.set_failure(journal.record.cause().failure());
  outcome.set_output(journal.record.cause().output());
  return outcome;
}

// Returns the first failed step of the latest stage, or null if none has failed.
const Progress* FirstFailure(const Journal& journal) {
  for (const auto& [index, progress] : journal.progress) {
    if (index >= journal.record.first_step() && progress.state() == Progress::STATE_FAILED) {
      return &progress;
    }
  }
  return nullptr;
}

std::string DescribeJobs(const Journal& journal) {
  std::set<std::string> jobs;
  std::set<std::string> cut_off;
  for (const auto& [index, progress] : journal.progress) {
    const Step& step = journal.steps.at(index);
    if (step.kind() != Step::KIND_RUN_JOB) continue;
    const bool hook = step.replica().role() == v1::Replica::ROLE_HOOK;
    const std::string name = hook ? plan::DescribeHook(step.replica()) : step.replica().service();
    jobs.insert(name);
    if (progress.state() == Progress::STATE_DROPPED) cut_off.insert(name);
  }
  return absl::StrCat(
      cut_off.empty() ? "" : absl::StrCat("\nStopped half way: ", JoinWithAnd(cut_off), "."),
      jobs.empty() ? "" : absl::StrCat("\nWhat ", JoinWithAnd(jobs), " did is not undone."));
}

// Returns a line for each changed service that has replicas, with the numbers of routed ones.
std::string DescribeReplicas(const Journal& journal, const store::ClusterView& view) {
  struct Counts {
    int fresh = 0;
    int old = 0;
  };
  const auto& changed = journal.record.services();
  std::map<std::string, Counts> services;
  for (const auto& [name, row] : view.ReplicasOf(journal.record.project())) {
    const v1::Replica& replica = row.value;
    if (replica.role() != v1::Replica::ROLE_SERVER ||
        std::ranges::count(changed, replica.service()) == 0) {
      continue;
    }
    Counts& counts = services[replica.service()];
    if (replica.phase() == v1::Replica::PHASE_ROUTED)
      ++(replica.revision() == journal.record.revision() ? counts.fresh : counts.old);
  }
  std::string lines;
  for (const auto& [service, counts] : services) {
    absl::StrAppend(
        &lines, "\n  ", service, ": ",
        counts.fresh + counts.old == 0
            ? "no replica is routed"
            : absl::StrCat(counts.fresh, " new and ", counts.old, " old replicas routed"));
  }
  return lines;
}

// Returns the command that deploys the project again. If the project's name does not come from its
// files, the command includes the name. Otherwise the advice for staging would deploy production.
std::string DeployCommand(const v1::RolloutRecord& record) {
  return record.target().origin().empty() && record.target().has_checkouts()
             ? "uc deploy --project-name " + record.project()
             : "uc deploy";
}

// Returns a line with the command that shows the failed replica's output. Empty if no replica
// failed.
std::string AdviseOnOutput(const Journal& journal, const store::ClusterView& view) {
  const v1::Replica* failed = view.replicas.Find(journal.record.failed_replica());
  if (failed == nullptr) return "";
  const bool shared = std::ranges::any_of(view.replicas.rows, [&](const auto& row) {
    return row.second.value.service() == failed->service() &&
           row.second.value.project() != failed->project();
  });
  return absl::StrCat(
      "See its output: uc logs ", failed->service(), shared ? "." + failed->project() : "", "/",
      failed->role() == v1::Replica::ROLE_HOOK ? "hook" : absl::StrCat(failed->slot()),
      " --revision ", failed->revision(), "\n");
}

void DescribePausedUpdate(const Journal& journal, v1::Outcome& outcome) {
  const std::string& project = journal.record.project();
  std::string next = journal.record.cause().next();
  if (next.empty()) {
    next = absl::StrCat("To try again: uc rollout resume ", project,
                        "\nTo deploy a fixed version: ", DeployCommand(journal.record));
  }
  outcome.set_next(absl::StrCat(next, "\nTo undo it: uc rollout cancel ", project));
}

void DescribePausedUndo(const Journal& journal, v1::Outcome& outcome) {
  const v1::RolloutRecord& record = journal.record;
  absl::StrAppend(outcome.mutable_standing(), record.cause().standing());
  if (const Progress* failed = FirstFailure(journal)) {
    absl::StrAppend(outcome.mutable_standing(), "\nThe undo failed: ",
                    DescribeFailure(journal.steps.at(failed->step()), *failed));
    if (outcome.output().empty()) outcome.set_output(failed->output());
  }
  *outcome.mutable_held() = record.held();
  outcome.set_next(absl::StrCat(
      record.held().empty() ? "To try the undo again"
                            : absl::StrCat("To start the old image of ", JoinWithAnd(record.held()),
                                           " on that data all the same"),
      ": uc rollout resume ", record.project(),
      "\nTo deploy a fixed version: ", DeployCommand(record)));
}

}  // namespace

std::string DescribeFailure(const v1::Step& step, const v1::StepProgress& progress) {
  const v1::Replica& replica = step.replica();
  std::string subject = absl::StrCat(replica.service(), "/", replica.slot(), " on ");
  if (replica.role() == v1::Replica::ROLE_JOB)
    subject = absl::StrCat("the job ", replica.service(), " on ");
  if (replica.role() == v1::Replica::ROLE_HOOK) subject = plan::DescribeHook(replica) + " on ";
  return absl::StrCat(step.has_replica() ? subject : "", step.machine(), " ", progress.detail());
}

std::string AdviseOnJob(const v1::RolloutRecord& record, bool unknown) {
  const std::string resume = "uc rollout resume " + record.project();
  return absl::StrCat(unknown ? "To ask again how the job ended: " + resume + "\n" : "",
                      unknown ? "If its work is done: " : "To go on without it: ", resume,
                      " --skip-job\nTo run it again: ", DeployCommand(record));
}

v1::Outcome AbandonedOutcome(const Journal& journal) {
  v1::Outcome outcome = FromCause(journal, v1::Outcome::RESULT_ABANDONED);
  outcome.set_standing("Nothing has changed.");
  return outcome;
}

v1::Outcome RolledBackOutcome(const Journal& journal, const store::ClusterView& view) {
  if (journal.record.has_relocation()) {
    v1::Outcome outcome = FromCause(journal, v1::Outcome::RESULT_ROLLED_BACK);
    outcome.set_standing("Rolled back: no replica has moved.");
    if (const Progress* failed = FirstFailure(journal)) {
      absl::StrAppend(outcome.mutable_standing(), "\n",
                      DescribeFailure(journal.steps.at(failed->step()), *failed));
    }
    return outcome;
  }
  const v1::ProjectRecord& head = view.projects.Get(journal.record.project());
  std::vector<std::string> back;
  std::vector<std::string> gone;
  for (const std::string& service : journal.record.services()) {
    (head.services().contains(service) ? back : gone).push_back(service);
  }
  std::vector<std::string> parts;
  if (!back.empty()) {
    parts.push_back(absl::StrCat(JoinWithAnd(back), back.size() == 1 ? " is" : " are",
                                 " on revision ", head.revision(), " again"));
  }
  if (!gone.empty()) {
    parts.push_back(absl::StrCat(JoinWithAnd(gone),
                                 gone.size() == 1 ? " was new, and is" : " were new, and are",
                                 " gone again"));
  }
  v1::Outcome outcome = FromCause(journal, v1::Outcome::RESULT_ROLLED_BACK);
  const LeftData left = DescribeLeftData(journal, view);
  outcome.set_standing(absl::StrCat("Rolled back: ", absl::StrJoin(parts, "; "), ".",
                                    DescribeJobs(journal), left.standing));
  const std::string& command = journal.record.author().command();
  const bool repeats = !command.empty() && command != "deploy" && command != "restore";
  // The undo removes the container of a new service. The outcome still has its last lines.
  const bool output_stays =
      head.services().contains(view.replicas.Get(journal.record.failed_replica()).service());
  outcome.set_next(
      absl::StrCat(output_stays ? AdviseOnOutput(journal, view) : "", left.advice,
                   "To try again, once the cause is fixed",
                   repeats ? ", repeat the command." : ": " + DeployCommand(journal.record)));
  return outcome;
}

v1::Outcome PausedOutcome(const Journal& journal, const store::ClusterView& view) {
  const v1::RolloutRecord& record = journal.record;
  v1::Outcome outcome = FromCause(journal, v1::Outcome::RESULT_PAUSED);
  outcome.set_standing(absl::StrCat("Revision ", record.revision(), " is not committed",
                                    record.undo() ? ", and its undo has not finished." : ".",
                                    DescribeReplicas(journal, view)));
  record.undo() ? DescribePausedUndo(journal, outcome) : DescribePausedUpdate(journal, outcome);
  outcome.set_next(AdviseOnOutput(journal, view) + outcome.next());
  return outcome;
}

}  // namespace uc::rollout
