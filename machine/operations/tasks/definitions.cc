#include "machine/operations/tasks/definitions.h"

#include "absl/strings/str_cat.h"
#include "machine/operations/backups/backup_settings.h"
#include "machine/operations/backups/targets.h"
#include "proto/convert.h"
#include "proto/task_names.h"

namespace uc::tasks {
namespace {

constexpr absl::Duration kJobTimeout = absl::Hours(1);
constexpr absl::Duration kDetachedRunTimeout = absl::Hours(24);
constexpr absl::Duration kBackupTimeout = absl::Hours(20);
constexpr char kProofCron[] = "0 6 * * 0";
constexpr char kPruneCron[] = "0 15 * * *";

bool IsDrill(const store::ClusterView& view) { return view.settings.Get("").policy().drill(); }

Definition DefineJob(const store::ClusterView& view, const std::string& project,
                     const v1::ServiceSpec& spec) {
  const v1::Triggers& triggers = spec.triggers();
  Definition job = {.name = MakeTaskName(v1::TaskName::KIND_JOB, project, spec.name()),
                    .timeout = spec.has_triggers() ? kJobTimeout : kDetachedRunTimeout,
                    .serial = spec.has_triggers(),
                    .refusal = std::string(CheckManualRun(spec).message())};
  if (triggers.has_timeout()) job.timeout = FromProto(triggers.timeout());
  if (!IsDrill(view)) job.schedules = {triggers.schedules().begin(), triggers.schedules().end()};
  const v1::RolloutRecord& rollout =
      view.rollouts.Get(store::keys::RevisionId(project, view.projects.Get(project).revision()));
  if (rollout.has_ended_at()) job.defined_at = FromProto(rollout.ended_at());
  return job;
}

void DefineBackupTasks(const store::ClusterView& view, std::map<std::string, Definition>& tasks) {
  const v1::BackupSummary settings = backups::Summarize(view);
  if (settings.repository().empty()) return;
  const auto add = [&](v1::TaskName::Kind kind, const backups::Owner& owner,
                       const backups::Target& target, const v1::Schedule& schedule) {
    Definition task = {.name = MakeTaskName(kind, owner.first, owner.second),
                       .timeout = kBackupTimeout};
    for (const auto& [machine_id, volumes] : target.volumes) task.machines.insert(machine_id);
    if (!IsDrill(view)) {
      task.schedules = {schedule};
    } else if (kind != v1::TaskName::KIND_PROOF) {
      task.refusal = "a drill does not change the real cluster's backups";
    }
    tasks[TaskId(task.name)] = task;
  };
  const auto at = [&](const char* cron) {
    v1::Schedule schedule;
    schedule.set_cron(cron);
    schedule.set_timezone(settings.schedule().timezone());
    return schedule;
  };
  std::map<backups::Owner, backups::Target> targets = backups::FindTargets(view);
  // The owner with no name stands for the cluster's own state.
  targets[{}];
  for (const auto& [owner, target] : targets) {
    add(v1::TaskName::KIND_BACKUP, owner, target,
        target.options.has_schedule() ? target.options.schedule() : settings.schedule());
    add(v1::TaskName::KIND_PROOF, owner, target, at(kProofCron));
  }
  add(v1::TaskName::KIND_PRUNE, {}, {}, at(kPruneCron));
}

}  // namespace

std::map<std::string, Definition> DefineTasks(const store::ClusterView& view) {
  std::map<std::string, Definition> tasks;
  for (const auto& [project, row] : view.projects.rows) {
    for (const auto& [service, spec] : store::SpecsOf(view, project, row.value)) {
      const std::string id = TaskId(MakeTaskName(v1::TaskName::KIND_JOB, project, service));
      if (spec->has_triggers() || view.tasks.rows.contains(id))
        tasks[id] = DefineJob(view, project, *spec);
    }
  }
  DefineBackupTasks(view, tasks);
  return tasks;
}

absl::StatusOr<Definition> DefineTask(const store::ClusterView& view, const v1::TaskName& name) {
  if (name.kind() == v1::TaskName::KIND_JOB) {
    const v1::ServiceSpec* spec = backups::CommittedSpec(view, name.project(), name.service());
    if (spec != nullptr) return DefineJob(view, name.project(), *spec);
    return absl::NotFoundError(
        absl::StrCat("there is no job ", SubjectName(name), "; see: uc job ls"));
  }
  std::map<std::string, Definition> tasks;
  DefineBackupTasks(view, tasks);
  if (const auto found = tasks.find(TaskId(name)); found != tasks.end()) return found->second;
  return absl::NotFoundError(
      tasks.empty()
          ? "backups are off; run: uc backup set --to REPOSITORY --password-file FILE"
          : absl::StrCat("nothing of ", SubjectName(name), " is backed up; see: uc backup ls"));
}

absl::Status CheckManualRun(const v1::ServiceSpec& spec) {
  if (!spec.triggers().has_manual() || spec.triggers().manual()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the job ", spec.name(), " has `manual: false`, so only its schedule starts it"));
}

}  // namespace uc::tasks
