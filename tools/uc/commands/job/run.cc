// `uc job run` runs a job, or a command in a one-off container that has a service's settings.
#include "base/utf8.h"
#include "client/services.h"
#include "tools/uc/commands/job/profile_service.h"
#include "tools/uc/commands/job/runs.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/env_flag.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

struct JobRunFlags {
  std::string service;
  Words command;
  std::string project;
  Words environment;
  std::string user;
  std::string working_dir;
  std::optional<std::string> entrypoint;
  bool no_tty = false;
  bool detach = false;
  std::optional<absl::Duration> timeout;
};

absl::StatusOr<v1::StreamStart::OneOff> OneOffOf(Session& session, const JobRunFlags& flags) {
  v1::StreamStart::OneOff task;
  task.mutable_command()->Add(flags.command.begin(), flags.command.end());
  if (flags.entrypoint) task.set_entrypoint(*flags.entrypoint);
  task.set_user(flags.user);
  task.set_working_dir(flags.working_dir);
  ReadEnvFlags(session, flags.environment, *task.mutable_environment());
  // A value may have come from this process's environment.
  for (const auto& [name, value] : task.environment()) {
    if (!IsValidUtf8(value)) return absl::InvalidArgumentError("--env: not valid UTF-8");
  }
  return task;
}

// Has the cluster run the container, so that it outlives this command and its result is recorded.
absl::StatusOr<ExitCode> RunAsTask(Session& session, const JobRunFlags& flags,
                                   const v1::StreamStart::OneOff& task) {
  v1::StartTaskRequest request;
  const v1::TaskName& job = *request.mutable_task() =
      MakeTaskName(v1::TaskName::KIND_JOB, task.project(), task.service());
  *request.mutable_overrides() = task;
  if (flags.timeout) *request.mutable_timeout() = ToProto(*flags.timeout);
  UC_ASSIGN_OR_RETURN(const auto started,
                      Tasks(session.client()).Start(request, session.cancellation()));
  if (started.runs().empty()) return absl::NotFoundError("the service has been removed");
  const std::string run = absl::StrCat(SubjectName(job), " ", started.runs(0).number());
  if (flags.detach) {
    session.Print(RunJson(started.runs(0)),
                  absl::StrCat("Started. To follow it: uc job logs -f ", run, "\n"));
    return kDone;
  }
  const absl::StatusOr<v1::TaskRun> ended =
      ReadRunOutput(session, job, started.runs(0), /*follow=*/true, [&](const v1::LogLine& line) {
        (line.error() ? session.err() : session.out())
            << line.text() << (line.partial() ? "" : "\n");
      });
  if (!ended.ok())
    return session.PartlyDone(ended.status().message(),
                              "The run may go on. To end it: uc job stop " + run);
  if (ended->state() == v1::TaskRun::STATE_SUCCEEDED) return kDone;
  session.PrintError(absl::StrCat("run ", ended->number(), " ", DescribeRun(*ended)));
  return ended->exit_code() == 0 ? kFailed : static_cast<ExitCode>(ended->exit_code());
}

absl::StatusOr<ExitCode> RunJobRun(Session& session, const JobRunFlags& flags) {
  UC_ASSIGN_OR_RETURN(v1::StreamStart::OneOff task, OneOffOf(session, flags));
  UC_RETURN_IF_ERROR(DeployIfProfileIsOff(session, flags.project, flags.service));
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, flags.project, {flags.service}));
  task.set_project(services.front().project());
  task.set_service(services.front().service());
  if (flags.detach || (services.front().triggered() && flags.command.empty() && !flags.entrypoint))
    return RunAsTask(session, flags, task);
  if (flags.timeout) return absl::InvalidArgumentError("--timeout needs --detach");
  UC_ASSIGN_OR_RETURN(v1::StreamStart start,
                      Services(session.client()).PlaceOneOff(task, session.cancellation()));
  return RunAttached(session, std::move(start), !flags.no_tty);
}

}  // namespace

void DeclareJobRun(Syntax parent) {
  auto [command, flags] =
      parent.Command("run", "Run a job, or a command with a service's settings", RunJobRun);
  command.Examples({"uc job run web ./manage.py migrate", "uc job run -e DEBUG=1 web sh",
                    "uc job run -d report"});
  command.FirstAndRest("SERVICE", flags.service, flags.command);
  command.Name("--project-name", "PROJECT", flags.project, "The service's project");
  DeclareEnvFlag(command, flags.environment);
  command.Name("-u,--user", "USER[:GROUP]", flags.user, "In place of the service's");
  command.Name("-w,--workdir", "PATH", flags.working_dir, "In place of the service's");
  command.Text("--entrypoint", "PROGRAM", flags.entrypoint,
               "In place of the service's; \"\" for none");
  command.Flag("-T,--no-tty", flags.no_tty, "Give it no terminal");
  command.Flag("-d,--detach", flags.detach, "Return at once, and let it run on");
  command.Duration("--timeout", flags.timeout, "End a detached run after this long");
  command.Yes();
  command.Format();
}

}  // namespace uc::cli
