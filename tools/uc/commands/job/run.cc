// job run.
#include "base/status.h"
#include "base/utf8.h"
#include "client/services.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/run_spec.h"

namespace uc::cli {
namespace {

struct RunJobCommand {
  std::string service;
  Words command;
  std::string project;
  Words environment;
  std::string user;
  std::string working_dir;
  std::optional<std::string> entrypoint;
  bool no_tty = false;
};

absl::StatusOr<v1::StreamStart::OneOff> OneOffOf(Session& session, const RunJobCommand& command) {
  v1::StreamStart::OneOff task;
  task.mutable_command()->Add(command.command.begin(), command.command.end());
  if (command.entrypoint) task.set_entrypoint(*command.entrypoint);
  task.set_user(command.user);
  task.set_working_dir(command.working_dir);
  std::vector<std::string> warnings;
  SetVariables(command.environment, session.console().environment, *task.mutable_environment(),
               warnings);
  for (const std::string& warning : warnings) session.Warn(warning);
  // A value may have come from this process's environment.
  for (const auto& [name, value] : task.environment()) {
    if (!IsValidUtf8(value)) return absl::InvalidArgumentError("--env: not valid UTF-8");
  }
  return task;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RunJobCommand& command) {
  UC_ASSIGN_OR_RETURN(v1::StreamStart::OneOff task, OneOffOf(session, command));
  UC_ASSIGN_OR_RETURN(const FoundServices found,
                      FindServices(session, command.project, {command.service}));
  task.set_project(found.services.front().project());
  task.set_service(found.services.front().service());
  UC_ASSIGN_OR_RETURN(v1::StreamStart start,
                      Services(*found.client).PlaceOneOff(task, session.cancellation()));
  return RunAttached(session, *found.client, std::move(start), !command.no_tty);
}

}  // namespace

void DeclareJobCommands(Syntax group) {
  auto [app, run] = group.Command<RunJobCommand>(
      "run", "Run a command in a new container with a service's settings");
  app.Examples({"uc job run web ./manage.py migrate", "uc job run -e DEBUG=1 web sh"});
  app.FirstAndRest("SERVICE", run.service, run.command);
  app.Name("--project-name", "PROJECT", run.project, "The service's project");
  app.List("-e,--env", "VAR[=VALUE]", run.environment, "VAR alone takes its value from here");
  app.Name("-u,--user", "USER[:GROUP]", run.user, "In place of the service's");
  app.Name("-w,--workdir", "PATH", run.working_dir, "In place of the service's");
  app.Text("--entrypoint", "PROGRAM", run.entrypoint, "In place of the service's; \"\" for none");
  app.Flag("-T,--no-tty", run.no_tty, "Give it no terminal");
}

}  // namespace uc::cli
