// `uc job run` runs a command in a one-off container that has a service's settings.
#include "base/utf8.h"
#include "client/services.h"
#include "tools/uc/commands/job/profile_service.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/env_flag.h"
#include "tools/uc/framework/project_files.h"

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

absl::StatusOr<ExitCode> RunJobRun(Session& session, const JobRunFlags& flags) {
  UC_ASSIGN_OR_RETURN(v1::StreamStart::OneOff task, OneOffOf(session, flags));
  UC_RETURN_IF_ERROR(DeployIfProfileIsOff(session, flags.project, flags.service));
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, flags.project, {flags.service}));
  task.set_project(services.front().project());
  task.set_service(services.front().service());
  UC_ASSIGN_OR_RETURN(v1::StreamStart start,
                      Services(session.client()).PlaceOneOff(task, session.cancellation()));
  return RunAttached(session, std::move(start), !flags.no_tty);
}

}  // namespace

void DeclareJobRun(Syntax parent) {
  auto [command, flags] = parent.Command(
      "run", "Run a command in a new container with a service's settings", RunJobRun);
  command.Examples({"uc job run web ./manage.py migrate", "uc job run -e DEBUG=1 web sh"});
  command.FirstAndRest("SERVICE", flags.service, flags.command);
  command.Name("--project-name", "PROJECT", flags.project, "The service's project");
  DeclareEnvFlag(command, flags.environment);
  command.Name("-u,--user", "USER[:GROUP]", flags.user, "In place of the service's");
  command.Name("-w,--workdir", "PATH", flags.working_dir, "In place of the service's");
  command.Text("--entrypoint", "PROGRAM", flags.entrypoint,
               "In place of the service's; \"\" for none");
  command.Flag("-T,--no-tty", flags.no_tty, "Give it no terminal");
  command.Yes();
}

}  // namespace uc::cli
